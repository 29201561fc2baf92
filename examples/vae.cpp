// Trains the autoencoder on handwritten digits. It writes a checkpoint, vae.safetensors, and images drawn from the
// model, vae_samples.pgm.
#include "vae.hpp"

#include <chrono>
#include <cstdio>
#include <fstream>

#include "support/run.hpp"
#include "support/table.hpp"

namespace {

namespace mg = montegrad;
using examples::Autoencoder;

mg::Data<mg::Matrix> black_and_white(const examples::Table& digits, int first_row, int rows) {
  std::vector<double> pixels;
  for (int row = first_row; row < first_row + rows; ++row) {
    for (int col = 0; col < Autoencoder::pixels; ++col) pixels.push_back(digits.at(row, col) >= 8 ? 1 : 0);
  }
  return {"images", rows, Autoencoder::pixels, pixels};
}

void write_samples(const Autoencoder& model, const std::string& path) {
  constexpr int across = 16, down = 6, side = 8, cell = side + 2;
  const std::vector<double> ink = mg::simulate(
      [&] { return sigmoid(model.decode(mg::standard_normal(Autoencoder::latents))); }, std::uint64_t{across} * down);
  std::ofstream image(path);
  image << "P2\n" << across * cell << ' ' << down * cell << "\n255\n";
  for (int y = 0; y < down * cell; ++y) {
    for (int x = 0; x < across * cell; ++x) {
      const int row = y % cell - 1, col = x % cell - 1;
      const bool is_margin = row < 0 || row >= side || col < 0 || col >= side;
      image << (is_margin
                    ? 255
                    : static_cast<int>(255 * (1 - ink[((y / cell * across + x / cell) * side + row) * side + col])))
            << '\n';
    }
  }
  if (!image.flush()) throw std::runtime_error("Cannot write " + path);
  std::printf("Wrote %s\n", path.c_str());
}

void train() {
  const examples::Table digits = examples::bundled_table("digits.csv");
  const mg::Data training = black_and_white(digits, 0, 1500), test = black_and_white(digits, 1500, digits.rows - 1500);
  const Autoencoder model(std::mt19937(1));

  const auto start = std::chrono::steady_clock::now();
  mg::Trainer trainer(mg::compile([&] { return model.elbo(training); }), mg::Goal::maximize,
                      {.method = mg::Adam{.learning_rate = 0.003}, .steps = 3000, .samples = 256});
  while (!trainer.is_done()) {
    trainer.run(100);
    std::printf("step %4d  objective %8.3f\n", trainer.step(), trainer.history().values.back().mean);
  }
  trainer.save("vae.safetensors");
  std::printf("Trained in %.2f s\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());

  write_samples(model, "vae_samples.pgm");
  const mg::Statistic tighter =
      mg::compile([&] { return model.bound(test, 64); }, {.value_only = true}).estimate({.samples = 1 << 13}).value();
  std::printf("test bound of 64 draws %.3f +- %.3f\n", tighter.mean, tighter.std_error);
  const mg::Statistic reached = mg::compile([&] { return model.elbo(test); }).estimate({.samples = 1 << 17}).value();
  std::printf("test ELBO %.3f +- %.3f\n", reached.mean, reached.std_error);
}

}  // namespace

int main() { return examples::run(train); }
