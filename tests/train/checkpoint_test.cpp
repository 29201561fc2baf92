#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <random>

#include "tests/support/files.hpp"
#include "tests/support/support.hpp"

namespace {

using support::expect_error;
using support::read_file;
using support::write_file;

const std::filesystem::path stored = STORED_CHECKPOINTS;

/// The model of checkpoints/README.md. Never change it.
class Checkpoints : public testing::Test {
 protected:
  mg::Trainer trainer_with(const mg::Method& method) const {
    return {program, mg::Goal::minimize, {.method = method, .steps = 10, .samples = 8, .logged = {count}}};
  }

  std::string state() const {
    trainer.save(folder / "state");
    return read_file(folder / "state");
  }

  void expect_refused(const std::string& bytes, const std::string& part) {
    const std::string before = state();
    write_file(file, bytes);
    expect_error([&] { trainer.load(file); }, {file.string(), part, "Nothing was changed"});
    EXPECT_EQ(state(), before);
  }

  static std::string edited(const std::string& from, const std::string& to) {
    std::string bytes = read_file(stored / "version1.safetensors");
    return bytes.replace(bytes.find(from), from.size(), to);
  }

  /// Saves in a child whose files may have 100 bytes, and returns its status.
  int save_with_little_room(void (*on_full)(int)) const {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit limit{100, 100};
      setrlimit(RLIMIT_FSIZE, &limit);
      static_cast<void>(std::signal(SIGXFSZ, on_full));
      try {
        trainer.save(file);
      } catch (const mg::Error& error) {
        _exit(std::string(error.what()).find("File too large") == std::string::npos ? 1 : 42);
      }
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  const support::Folder folder;
  const std::filesystem::path file = folder / "file.safetensors";
  const mg::Param<mg::Matrix> weight{"layer.weight", 2, 3, std::vector<double>(6, 0.5)};
  const mg::Param<Vector> bias{"layer.bias", {0.0, 0.0}};
  const mg::Param<Real> rate{"rate", 2.0, mg::Bounds::positive()};
  const mg::Output count{"count"};
  const mg::MovingAverage average;
  const mg::Program program = support::on_cpu(
      [this] {
        const Real k = mg::sample(mg::Poisson(rate));
        count.record(k);
        return sum(square(matvec(weight, {1, k, -2}) + bias - Vector{3, -1}));
      },
      {.precision = Precision::float64, .baseline = mg::Baseline::moving_average(average)});
  mg::Trainer trainer = trainer_with(mg::Adam{0.1});
};

TEST_F(Checkpoints, OfVersionOneLoadWholeAndGoOn) {
  trainer.run();
  const std::vector<double> expected = weight.get(), baselines = average.values();
  for (const char* name : {"version1.safetensors", "version1_saved_by_python.safetensors"}) {
    mg::Trainer resumed = trainer_with(mg::Adam{0.1});
    resumed.load(stored / name);
    EXPECT_EQ(resumed.step(), 4);
    EXPECT_NEAR(resumed.history().values[3].mean, trainer.history().values[3].mean, 1e-9);
    resumed.run();
    for (int k = 0; k < 6; ++k) EXPECT_NEAR(weight.get()[k], expected[k], 1e-9);
    EXPECT_NEAR(average.values().at(0), baselines.at(0), 1e-9);
    EXPECT_EQ(resumed.logged(count), trainer.logged(count));
  }
}

TEST_F(Checkpoints, OfWeightsAloneStartTheRunAgain) {
  trainer.run(3);
  trainer.load(stored / "weights.safetensors");
  EXPECT_EQ(weight.get(), (std::vector<double>{0, 0.25, 0.5, 0.75, 1, 1.25}));
  EXPECT_EQ(bias.get(), (std::vector<double>{-1.5, 2}));
  EXPECT_EQ(rate.get(), 3);
  EXPECT_EQ(trainer.step(), 0);
  EXPECT_TRUE(average.values().empty());
}

TEST_F(Checkpoints, ThatDoNotFitNameTheCauseAndChangeNothing) {
  trainer.run(2);
  const std::string whole = read_file(stored / "version1.safetensors");
  expect_refused("", "0 bytes");
  expect_refused("step,loss\n0,1.5\n", "not a safetensors file");
  expect_refused(whole.substr(0, 200), "truncated");
  expect_refused(whole.substr(0, whole.size() - 1), "truncated");
  expect_refused(whole + "x", "gap");
  expect_refused(edited(R"(_checkpoint":"1")", R"(_checkpoint":"2")"), "version 2");
  expect_refused(edited("layer.bias", "layer.bend"), "no tensor layer.bias, though it has layer.bend");
  expect_refused(edited("montegrad/credit", "montegrad/credix"), "no such parameter");
  expect_refused(edited("[2,3]", "[3,2]"), "[3, 2], and the program needs [2, 3]");
  expect_refused(edited("[2,3]", "[9,9]"), "does not match its bytes");
  expect_refused(edited("F64", "I64"), "type I64");
  expect_refused(whole.substr(0, whole.size() - 1) + '\xc0', "rate is -");
  expect_error([&] { trainer.load(folder / "absent"); }, {"No such file"});
  expect_error([&] { trainer.load(folder.path); }, {"directory"});
  expect_error([&] { trainer_with(mg::Sgd{}).load(stored / "version1.safetensors"); }, {"trained by Adam"});
}

TEST_F(Checkpoints, ThatAreFuzzedLoadOrChangeNothing) {
  const std::string whole = read_file(stored / "version1.safetensors");
  const std::vector<std::string> insertions{
      "99999999999", "18446744073709551615", "-1", "1e99", "[[[[[[", "null", "\"", "\xff", "{}"};
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string bytes = whole;
    const std::string& inserted = insertions[random() % insertions.size()];
    const std::size_t at = random() % bytes.size();
    if (round % 3 == 0) bytes[at] = static_cast<char>(random());
    if (round % 3 == 1) bytes.replace(at, inserted.size(), inserted);
    if (const std::size_t list = bytes.find('[', at); round % 3 == 2 && list != std::string::npos) {
      bytes.insert(list + 1, inserted);
      *reinterpret_cast<std::uint64_t*>(bytes.data()) += inserted.size();
    }
    write_file(file, bytes);
    const auto before = std::tuple(weight.get(), rate.get(), trainer.step(), average.values());
    try {
      trainer.load(file);
    } catch (const mg::Error&) {
      ++refused;
      EXPECT_EQ(std::tuple(weight.get(), rate.get(), trainer.step(), average.values()), before);
    }
  }
  EXPECT_GT(refused, 700);
}

TEST_F(Checkpoints, SurviveAFullDiskAndAKill) {
  trainer.save(file);
  const std::string before = read_file(file);
  trainer.run(2);
  EXPECT_EQ(WEXITSTATUS(save_with_little_room(SIG_IGN)), 42);
  EXPECT_EQ(read_file(file), before);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 1);
  EXPECT_EQ(WTERMSIG(save_with_little_room([](int) { kill(getpid(), SIGKILL); })), SIGKILL);
  EXPECT_EQ(read_file(file), before);
  trainer.load(file);
  EXPECT_EQ(trainer.step(), 0);
}

TEST_F(Checkpoints, KeepNamesAsTextAndRefuseThoseThatAreTaken) {
  const auto trainer_of = [](const mg::Param<Real>& a, const mg::Param<Real>& b) {
    return mg::Trainer(support::on_cpu([&] { return a * b; }), mg::Goal::minimize);
  };
  mg::Param odd("σ \"}\\\n", 1.5);
  trainer_of(odd, rate).save(file);
  odd.set(0);
  trainer_of(odd, rate).load(file);
  EXPECT_EQ(odd.get(), 1.5);
  for (const char* name : {"rate", "montegrad/step", "__metadata__"})
    expect_error([&] { trainer_of(mg::Param(name, 0.0), rate).save(file); }, {"is taken"});
  expect_error([&] { trainer_of(mg::Param("\xff", 0.0), rate).save(file); }, {"UTF-8"});
  expect_error([&] { trainer.save(folder / "absent/file"); }, {"No such file"});
}

}  // namespace
