// A variational autoencoder for 8 x 8 black and white images: 4,616 parameters.
#pragma once

#include <montegrad/montegrad.hpp>
#include <random>

#include "support/dense.hpp"

namespace examples {

namespace mg = montegrad;

struct Autoencoder {
  static constexpr int pixels = 64, hidden = 32, latents = 4;

  explicit Autoencoder(std::mt19937 random)
      : encoder1("encoder1", pixels, hidden, random),
        encoder2("encoder2", hidden, 2 * latents, random),
        decoder1("decoder1", latents, hidden, random),
        decoder2("decoder2", hidden, pixels, random) {}

  mg::DiagonalNormal encode(const mg::Vector& image) const {
    const mg::Vector code = encoder2(tanh(encoder1(image)));
    return {code.slice(0, latents), exp(code.slice(latents, latents))};
  }

  /// The logit of each pixel.
  mg::Vector decode(const mg::Vector& z) const { return decoder2(tanh(decoder1(z))); }

  /// The evidence lower bound of one image, drawn at random.
  mg::Real elbo(const mg::Matrix& images) const {
    const mg::DiagonalNormal prior(mg::Vector::filled(latents, 0), mg::Vector::filled(latents, 1));
    const mg::Vector image = images[mg::sample(mg::UniformInt(images.rows()))];
    const mg::DiagonalNormal posterior = encode(image);
    const mg::Vector logits = decode(mg::sample(posterior));
    return sum(image * logits - softplus(logits)) - kl_divergence(posterior, prior);
  }

  /// The importance-weighted bound, which rises to the log likelihood as the draws grow.
  mg::Real bound(const mg::Matrix& images, int draws) const {
    const mg::DiagonalNormal prior(mg::Vector::filled(latents, 0), mg::Vector::filled(latents, 1));
    const mg::Vector image = images[mg::sample(mg::UniformInt(images.rows()))];
    return mg::vi::importance_weighted(draws, encode(image), [&](const mg::Vector& z) {
      const mg::Vector logits = decode(z);
      return sum(image * logits - softplus(logits)) + prior.log_prob(z);
    });
  }

  Dense encoder1, encoder2, decoder1, decoder2;
};

}  // namespace examples
