// Runs each example as a user would, and reads its outcome.
#include <gtest/gtest.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

std::string output_of(const std::string& example) {
  FILE* pipe = popen(("'" EXAMPLE_DIR "/" + example + "'").c_str(), "r");
  if (pipe == nullptr) throw std::runtime_error("Cannot start " + example);
  std::string text;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) text += static_cast<char>(c);
  EXPECT_EQ(pclose(pipe), 0) << text;
  return text;
}

/// The numbers on each line that contains `marker`.
std::vector<std::vector<double>> rows(const std::string& text, const std::string& marker) {
  std::vector<std::vector<double>> found;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.find(marker) == std::string::npos) continue;
    found.emplace_back();
    std::istringstream words(line);
    for (std::string word; words >> word;) {
      if (double number = 0; std::istringstream(word) >> number) found.back().push_back(number);
    }
  }
  return found;
}

double last_line_after(const std::string& text, const std::string& start) {
  const std::string line = text.substr(text.rfind('\n', text.size() - 2) + 1);
  EXPECT_TRUE(line.starts_with(start)) << line;
  return rows(line, start).at(0).at(0);
}

void expect_known_values(const std::string& text, std::size_t count) {
  EXPECT_EQ(rows(text, " known ").size(), count);
  for (const std::vector<double>& row : rows(text, " known ")) {
    EXPECT_NEAR(row.at(0), row.at(2), 5 * row.at(1));
    EXPECT_LT(row.at(1), 0.05 * std::abs(row.at(2)));
  }
}

TEST(Example, LogisticRegressionReachesTheBestElbo) {
  const std::vector<std::vector<double>> elbos = rows(output_of("logistic_regression"), "ELBO");
  EXPECT_GT(elbos.at(0).at(0), -60);
  EXPECT_NEAR(elbos.back().at(0), -67.463, 4 * elbos.back().at(1));
  EXPECT_LT(elbos.back().at(1), 0.2);
}

TEST(Example, EightSchoolsMatchesPosteriordb) {
  const std::string text = output_of("eight_schools");
  EXPECT_NEAR(rows(text, "mu ").at(0).at(0), 4.41, 0.3 * 3.31);
  EXPECT_NEAR(rows(text, "tau ").at(0).at(0), 3.60, 0.3 * 3.20);
  EXPECT_TRUE(std::filesystem::remove("eight_schools.csv"));
}

TEST(Example, HestonRecoversItsParameters) {
  const std::string text = output_of("heston");
  EXPECT_NE(text.find("\nconverged"), std::string::npos) << text;
  expect_known_values(text, 5);
}

TEST(Example, RegressionReachesTheNormalEquations) {
  const std::string text = output_of("regression");
  // From NumPy's lstsq.
  for (const auto& [name, exact] : {std::pair("radius", -0.23707),
                                    {"texture", -0.09367},
                                    {"smoothness", -0.07959},
                                    {"concavity", -0.10638},
                                    {"intercept", 0.62742}}) {
    EXPECT_NEAR(rows(text, name).at(0).at(0), exact, 1e-3) << name;
    EXPECT_NEAR(rows(text, name).at(0).at(1), exact, 1e-5) << name;
  }
}

TEST(Example, AutoencoderReachesItsElboAndWritesItsSamples) {
  std::filesystem::remove("vae_samples.pgm");
  EXPECT_GE(last_line_after(output_of("vae"), "test ELBO"), -18.9);
  std::ifstream image("vae_samples.pgm");
  std::string format;
  int width = 0, height = 0, white = 0, pixels = 0, dark = 0;
  image >> format >> width >> height >> white;
  for (int pixel = 0; image >> pixel; ++pixels) dark += pixel < white / 2 ? 1 : 0;
  EXPECT_EQ(format, "P2");
  EXPECT_EQ(pixels, width * height);
  EXPECT_NEAR(static_cast<double>(dark) / pixels, 0.2, 0.05);  // as in the digits themselves, with their margins
}

TEST(Example, CartPoleBalances) { EXPECT_GE(last_line_after(output_of("cartpole"), "mean length"), 475); }

TEST(Example, AutocallableHasEverySensitivity) {
  const std::string text = output_of("autocallable");
  expect_known_values(text, 8);
  EXPECT_TRUE(rows(text, "warning").empty());
}

TEST(Example, InventoryFindsTheBestPolicy) {
  const std::string text = output_of("inventory");
  // From minimising the quadrature of truth/make_jumps.py.
  EXPECT_NEAR(rows(text, "reorder below").at(0).at(0), 14.84, 0.3);
  EXPECT_NEAR(rows(text, "order up to").at(0).at(0), 62.99, 1);
  EXPECT_NEAR(last_line_after(text, "cost a period"), 89.634, 0.03);
}

TEST(Example, GreeksMatchTheirKnownValuesAndNameTheirEstimators) {
  const std::string text = output_of("greeks");
  expect_known_values(text, 16);
  EXPECT_EQ(rows(text, "pathwise").size(), 3);
  EXPECT_EQ(rows(text, "score").size(), 1);
  EXPECT_TRUE(rows(text, "warning").empty());
}

TEST(Example, SimulatorFindsTheOptimumOfTheory) {
  const std::string text = output_of("simulator");
  EXPECT_EQ(last_line_after(text, "stock found"), rows(text, "stock in theory").at(0).at(0));
}

TEST(Example, EstimatorsHaveTheirExactGradientsAndVariances) {
  const auto table = rows(output_of("estimators"), " +- ");
  // With d = mu - k = 4, the variances of d/d mu are 4, d^4 + 14 d^2 + 15, and about 8 d^2 + 10.
  const std::array variances{4.0, 495.0, 138.0};
  ASSERT_EQ(table.size(), variances.size());
  for (std::size_t k = 0; k < variances.size(); ++k) {
    EXPECT_NEAR(table[k].at(0), 8, 5 * table[k].at(1));
    EXPECT_NEAR(table[k].at(3), 2, 5 * table[k].at(4));
    EXPECT_NEAR(table[k].at(2) / variances.at(k), 1, 0.06);
  }
}

TEST(Example, ACustomDistributionHasBothEstimatorsAndItsCheck) {
  const std::string text = output_of("custom_distribution");
  expect_known_values(text, 2);
  EXPECT_NE(text.find("Rayleigh: scale is -1"), std::string::npos) << text;
}

}  // namespace
