// The kernels of the examples, draw for draw on every back end.
#include "cartpole.hpp"
#include "greeks.hpp"
#include "logistic_regression.hpp"
#include "regression.hpp"
#include "tests/support/support.hpp"
#include "vae.hpp"

namespace {

ON_EVERY_BACKEND(ExampleModels);

support::Params params_of(std::initializer_list<examples::Dense> layers) {
  support::Params params;
  for (const examples::Dense& layer : layers) params.insert(params.end(), {layer.weights, layer.bias});
  return params;
}

TEST_P(ExampleModels, Regressions) {
  const examples::Classified data = examples::breast_cancer();
  const examples::Regression squares(data.features, data.labels);
  expect_agreement(compile_pair(squares), {squares.weights});
  const examples::LogisticRegression logistic(data);
  expect_agreement(compile_pair(logistic), {logistic.loc, logistic.scale});
}

TEST_P(ExampleModels, Autoencoder) {
  const examples::Autoencoder model(std::mt19937(1));
  std::vector<double> pixels(std::size_t{10} * 64);
  for (std::size_t k = 0; k < pixels.size(); ++k) pixels[k] = std::sin(k * k) > 0 ? 1 : 0;
  const mg::Data images("images", 10, 64, pixels);
  expect_agreement(compile_pair([&] { return model.elbo(images); }),
                   params_of({model.encoder1, model.encoder2, model.decoder1, model.decoder2}), 75);
}

TEST_P(ExampleModels, CartPole) {
  const examples::CartPole model(std::mt19937(1));
  expect_agreement(compile_pair([&] { return model(), Real(0); }),
                   params_of({model.policy1, model.policy2, model.critic1, model.critic2}), 75);
}

TEST_P(ExampleModels, Options) {
  const examples::Options o;
  for (const support::Model& model :
       std::vector<support::Model>{[&] { return o.european(); }, [&] { return o.digital(); }, [&] { return o.asian(); },
                                   [&] { return o.down_and_out(); }}) {
    expect_agreement(compile_pair(model), {o.spot, o.vol, o.rate});
  }
}

}  // namespace
