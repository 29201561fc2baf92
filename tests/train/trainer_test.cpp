#include "tests/support/files.hpp"
#include "tests/support/support.hpp"

namespace {

using support::expect_error;

ON_EVERY_SETUP(Trainers);

TEST_P(Trainers, EndWithTheBitsOfOneCallHoweverTheyAreCutUp) {
  const support::Folder folder;
  for (const bool has_average : {false, true}) {
    struct Run {
      mg::Param<Vector> logits{"logits", {0.0, 0.5}};
      mg::Param<Real> scale{"scale", 1.0, mg::Bounds::positive()};
    };
    const auto program_for = [&](const Run& run) {
      const auto model = [&] {
        const Int k = mg::sample(mg::Categorical::from_logits(run.logits));
        const Real z = mg::sample(mg::Normal(k, run.scale));
        return mg::Minibatch(9, 3).sum([&](Int i) { return square(z - i); });
      };
      return compile(model, {.baseline = has_average ? mg::Baseline::moving_average(mg::MovingAverage())
                                                     : mg::Baseline::leave_one_out});
    };
    mg::TrainOptions options{
        .method = mg::Adam{0.1}, .steps = 14, .samples = 4, .seed = 3, .schedule = mg::cosine_decay()};
    const Run whole, begun, resumed;
    const mg::History expected = mg::minimize(program_for(whole), options);

    mg::Trainer first(program_for(begun), mg::Goal::minimize, options);
    first.run(3);
    first.run(4);
    first.save(folder / "run");
    options.threads = 3;
    mg::Trainer second(program_for(resumed), mg::Goal::minimize, options);
    second.load(folder / "run");
    EXPECT_EQ(second.step(), 7);
    second.run();
    EXPECT_TRUE(second.is_done());
    EXPECT_EQ(resumed.logits.get(), whole.logits.get());
    EXPECT_EQ(resumed.scale.get(), whole.scale.get());
    for (int step = 0; step < 14; ++step) {
      EXPECT_EQ(second.history().values.at(step).mean, expected.values[step].mean);
    }
  }
}

TEST(Trainer, ClipsAndDecaysByTheirFormulas) {
  const mg::Param a("a", 2.0), b("b", 1.0, mg::Bounds::positive());
  mg::minimize(support::on_cpu([&] { return 3 * a + 4 * b; }),
               {.method = mg::Sgd{0.1}, .steps = 1, .clip_norm = 1, .weight_decay = 0.5});
  EXPECT_NEAR(a.get(), 2 - 0.1 * 0.6 - 0.1 * 0.5 * 2, 1e-12);
  EXPECT_NEAR(b.get(), std::exp(-0.1 * 0.8), 1e-12);
}

TEST(Trainer, StopsWhenItsPatienceRunsOutAndLogsOutputs) {
  const support::Folder folder;
  const mg::Param x("x", 0.0);
  const mg::Output both("both");
  const mg::Program program = support::on_cpu([&] { return both.record(Vector{x, -x}), min(x, 9.5); });
  const mg::TrainOptions options{.method = mg::Sgd{1}, .patience = 5, .logged = {both}};
  mg::Trainer trainer(program, mg::Goal::maximize, options), resumed(program, mg::Goal::maximize, options);
  trainer.run(7);
  trainer.save(folder / "run");
  resumed.load(folder / "run");
  resumed.run();
  EXPECT_TRUE(resumed.is_done());
  EXPECT_EQ(resumed.step(), 20);  // steps 10 to 14 still beat those before, and 15 to 19 do not
  EXPECT_EQ(resumed.logged(both).size(), 40U);
  EXPECT_EQ(resumed.logged(both)[2 * 3 + 1], -3);
  expect_error([&] { resumed.logged(mg::Output("other")); }, {"other was not logged"});
  expect_error([&] { mg::Trainer(program, mg::Goal::maximize, {.logged = {mg::Output("other")}}); },
               {"never recorded"});
  expect_error([&] { mg::maximize(program, options); }, {"only a Trainer"});
}

TEST(Trainer, GoesOnAfterAFailedStepAsIfThereHadBeenNone) {
  const auto end = [](bool fails) {
    const mg::Param x("x", 0.0);
    mg::Data factor("factor", 1.0);
    mg::Trainer trainer(support::on_cpu([&] { return factor * x + square(x - mg::standard_normal()); }),
                        mg::Goal::minimize, {.method = mg::Sgd{2, 0.5}, .steps = 6, .samples = 2});
    trainer.run(3);
    factor.set(1e308);
    if (fails) expect_error([&] { trainer.run(); }, {"step 3"});
    factor.set(1);
    trainer.run();
    return x.get();
  };
  EXPECT_EQ(end(true), end(false));
}

TEST(Minimize, CallsTheCallersOwnCallbacks) {
  const mg::Param x("x", 0.0);
  const mg::Program program = support::on_cpu([&] { return square(x); });
  const mg::TrainOptions options{.steps = 3,
                                 .on_step = [calls = 0](int, const mg::Estimate&) mutable { return ++calls < 4; }};
  EXPECT_EQ(mg::minimize(program, options).values.size(), 3U);
  EXPECT_EQ(mg::minimize(program, options).values.size(), 1U);
}

TEST(Trainer, RefusesBadSettingsAndCalls) {
  const mg::Param x("x", 0.0);
  const mg::Program program = support::on_cpu([&] { return square(x); });
  expect_error([&] { mg::Trainer(program, mg::Goal::minimize, {.clip_norm = -1}); }, {"clip_norm is -1"});
  expect_error([&] { mg::Trainer(program, mg::Goal::minimize).run(-1); }, {"-1 steps"});
  mg::Trainer* self = nullptr;
  mg::Trainer trainer(program, mg::Goal::minimize,
                      {.on_step = [&](int, const mg::Estimate&) { return self->run(), true; }});
  self = &trainer;
  expect_error([&] { trainer.run(); }, {"its own callbacks"});
}

}  // namespace
