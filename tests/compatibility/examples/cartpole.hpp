// One episode of balancing a pole on a cart (Barto, Sutton and Anderson, 1983). The objective is its length.
#pragma once

#include <montegrad/montegrad.hpp>
#include <numbers>
#include <random>
#include <tuple>

#include "support/dense.hpp"

namespace examples {

namespace mg = montegrad;

struct CartPole {
  static constexpr int max_steps = 500;
  static constexpr double max_position = 2.4, max_angle = 12 * std::numbers::pi / 180;
  using State = std::tuple<mg::Real, mg::Real, mg::Real, mg::Real>;  // position, speed, angle, spin

  explicit CartPole(std::mt19937 random)
      : policy1("policy1", 4, 8, random),
        policy2("policy2", 8, 1, random),
        critic1("critic1", 4, 8, random),
        critic2("critic2", 8, 1, random) {}

  static State advance(const State& state, mg::Real force) {
    constexpr double gravity = 9.8, pole_mass = 0.1, total_mass = 1.1, half_length = 0.5, dt = 0.02;
    const auto [position, speed, angle, spin] = state;
    const mg::Real push = (force + pole_mass * half_length * square(spin) * sin(angle)) / total_mass;
    const mg::Real turn = (gravity * sin(angle) - cos(angle) * push) /
                          (half_length * (4.0 / 3 - pole_mass / total_mass * square(cos(angle))));
    const mg::Real acceleration = push - pole_mass * half_length / total_mass * turn * cos(angle);
    return {position + dt * speed, speed + dt * acceleration, angle + dt * spin, spin + dt * turn};
  }

  static mg::Bool has_failed(const State& state) {
    return abs(std::get<0>(state)) > max_position || abs(std::get<2>(state)) > max_angle;
  }

  void operator()() const {
    const auto jitter = [] { return mg::sample(mg::Uniform(-0.05, 0.05)); };
    mg::fold_until(max_steps, State{jitter(), jitter(), jitter(), jitter()}, has_failed,
                   [&](mg::Int step, const State& state) {
                     const auto [position, speed, angle, spin] = state;
                     const mg::Vector seen{position / max_position, speed, angle / max_angle, spin};
                     // The critic guesses the steps to come. The library fits it, since the baseline alone uses its
                     // parameters.
                     const mg::Real to_come = (max_steps - step) * sigmoid(critic2(tanh(critic1(seen)))[0]);
                     const mg::Int rightwards =
                         mg::sample(mg::Bernoulli::from_logit(policy2(tanh(policy1(seen)))[0]), {.baseline = to_come});
                     mg::add_cost(1);
                     return advance(state, select(rightwards == 1, 10, -10));
                   });
  }

  Dense policy1, policy2, critic1, critic2;
};

}  // namespace examples
