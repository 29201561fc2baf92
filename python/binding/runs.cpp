// Compiling, running and training. Each long call takes a dictionary of keywords, and a progress bar.
#include <fmt/core.h>

#include "host/distributed/ranks/together.hpp"
#include "python/binding/options.hpp"
#include "python/binding/results.hpp"

namespace montegrad::python {
namespace {

using Keywords = const nb::dict&;
using Model = const std::function<void()>&;

template <class T>
using Buffer = nb::ndarray<T, nb::c_contig>;

std::function<void(vi::Model&)> bayesian(nb::handle model) {
  return [model](vi::Model& m) { call<void>(model, &m); };
}

Objective objective_of(nb::handle source) {
  return [source](const RunOptions& run) {
    return call<Estimate>(source, run.samples, run.seed, run.threads, run.keep_batches);
  };
}

void bind_program(nb::module_& m) {
  nb::class_<MovingAverage>(m, "MovingAverage")
      .def(nb::init<double>())
      .def("values", [](const MovingAverage& average) { return as_array(average.values()); })
      .def("reset", &MovingAverage::reset);
  nb::class_<Baseline>(m, "Baseline")
      .def_static("none", [] { return Baseline::none; })
      .def_static("leave_one_out", [] { return Baseline::leave_one_out; })
      .def_static("constant", Baseline::constant)
      .def_static("moving_average", Baseline::moving_average);

  m.def("gpu_available", [] { return released(gpu_available); });
  m.def("compile", [](Model model, Keywords keywords) {
    return released([&, options = compile_options(keywords)] { return detail::compile(model, options); });
  });
  m.def("compare", [](Model model, Keywords keywords, Keywords of_run, nb::handle bar) {
    const RunOptions run = run_options(of_run);
    return as_python(released([&, o = compile_options(keywords)] { return detail::compare(model, o, run); }, bar));
  });
  using P = const Program&;
  nb::class_<Program>(m, "Program")
      .def("estimate",
           [](P program, Keywords keywords, nb::handle bar) {
             return released([&, options = run_options(keywords)] { return program.estimate(options); }, bar);
           })
      .def("estimate_until",
           [](P program, Keywords keywords, nb::handle bar) {
             const auto [estimate, met] =
                 released([&, t = target_options(keywords)] { return program.estimate_until(t); }, bar);
             return std::pair(estimate, met);
           })
      .def("estimate_share",
           [](P program, int index, int count, Keywords keywords, nb::handle bar) {
             return released([&, o = run_options(keywords)] { return program.estimate_share(index, count, o); }, bar);
           })
      .def("merge",
           [](P program, const std::vector<Share>& shares) { return released([&] { return program.merge(shares); }); })
      .def("draws", [](P program) { return reports_of(program.draws()); })
      .def("explain", [](P program) { return in_python(released([&] { return program.explain(); })); })
      .def("source", [](P program) { return released([&] { return program.source(); }); })
      .def("device", [](P program) { return name_of(program.device()); })
      .def("train",
           [](P program, bool maximizes, Keywords keywords, nb::handle bar) {
             const TrainOptions o = train_options(keywords);
             return as_python(released([&] { return maximizes ? maximize(program, o) : minimize(program, o); }, bar));
           })
      .def("trainer",
           [](P program, bool maximizes, Keywords keywords) {
             return Trainer(program, maximizes ? Goal::maximize : Goal::minimize, train_options(keywords));
           })
      .def("solver", [](P program, Keywords keywords) { return Solver(program, solver_options(keywords)); });
  m.def("fit", [](nb::handle model, Keywords keywords, nb::handle bar) {
    return released([&, o = fit_options(keywords), place = here()] { return vi::fit(bayesian(model), o, place); }, bar);
  });
}

/// It is never converted, since the caller would not see what went into a copy.
template <class T>
Buffer<T> buffer_of(const nb::dict& arrays, const char* name, bool is_on_gpu) {
  Buffer<T> buffer;
  if (arrays[name].is_none()) return buffer;
  if (!nb::try_cast(arrays[name], buffer, false))
    fail(fmt::format("the {} buffer must be a writable array of float{}, in C's order.", name, 8 * sizeof(T)));
  if (!is_on_gpu && buffer.device_type() == nb::device::cuda::value)
    fail(fmt::format("the {} buffer is on a GPU, and the program is not. Compile it with device='gpu'.", name));
  return buffer;
}

template <class T>
Estimate estimate_in(const ExternalProgram& program, const nb::dict& arrays, bool is_on_gpu, std::uintptr_t stream,
                     nb::handle evaluate, Keywords keywords, nb::handle bar) {
  std::vector<Buffer<T>> held;
  const auto span = [&](const char* name) {
    Buffer<T>& buffer = held.emplace_back(buffer_of<T>(arrays, name, is_on_gpu));
    return buffer.is_valid() ? std::span(buffer.data(), buffer.size()) : std::span<T>();
  };
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how Python holds a stream
  void* cuda_stream = reinterpret_cast<void*>(stream);
  const ExternalBuffers<T> buffers{span("draws"), span("costs"), span("draw_gradients"), span("direct_gradients"),
                                   cuda_stream};
  const auto each = [&](const Chunk& chunk) { call<void>(evaluate, chunk.first_sample, chunk.samples); };
  return released([&, options = run_options(keywords)] { return program.estimate(buffers, each, options); }, bar);
}

void bind_external(nb::module_& m) {
  using Draw = const std::function<Vector()>&;
  m.def("compile_external",
        [](Draw model, Keywords keywords, bool has_draw_gradients, const std::vector<Input>& direct) {
          ExternalOptions options{compile_options(keywords), has_draw_gradients};
          for (const Input& input : direct) options.direct_params.push_back(input.param());
          return released([&, place = here()] { return detail::compile_external(model, options, place); });
        });
  m.def("simulate", [](Draw model, std::uint64_t samples, std::uint64_t seed) {
    return as_array(released([&, place = here()] { return detail::simulate(model, samples, seed, place); }));
  });
  nb::class_<ExternalProgram>(m, "ExternalProgram")
      .def("draw_size", &ExternalProgram::draw_size)
      .def("draws", [](const ExternalProgram& program) { return reports_of(program.draws()); })
      .def("estimate_float32", estimate_in<float>)
      .def("estimate_float64", estimate_in<double>);
}

void bind_training(nb::module_& m) {
  nb::class_<Adam>(m, "Adam").def(nb::init<double, double, double, double>());
  nb::class_<Sgd>(m, "Sgd").def(nb::init<double, double>());
  m.def("cosine_decay", [](double last) { return nb::cpp_function(cosine_decay(last)); });
  m.def("exponential_decay", [](double last) { return nb::cpp_function(exponential_decay(last)); });
  nb::class_<Optimizer>(m, "Optimizer")
      .def(nb::new_([](Keywords keywords) {
        TrainOptions options = train_options(keywords);
        return Optimizer(options.method, std::move(options.params));
      }))
      .def("descend", [](Optimizer& o, const Estimate& e, double scale) { released([&] { o.descend(e, scale); }); })
      .def("ascend", [](Optimizer& o, const Estimate& e, double scale) { released([&] { o.ascend(e, scale); }); });
  m.def("train", [](nb::handle source, bool maximizes, Keywords keywords, nb::handle bar) {
    const TrainOptions o = train_options(keywords);
    const Objective objective = objective_of(source);
    return as_python(released([&] { return maximizes ? maximize(objective, o) : minimize(objective, o); }, bar));
  });
  nb::class_<Trainer>(m, "Trainer")
      .def("run", [](Trainer& t, int steps, nb::handle bar) { released([&] { t.run(steps); }, bar); })
      .def("step", &Trainer::step)
      .def("is_done", &Trainer::is_done)
      .def("history", [](const Trainer& t) { return as_python(t.history()); })
      .def("logged", [](const Trainer& t, const Output& output) { return as_array(t.logged(output)); })
      .def("save", [](const Trainer& t, const nb::bytes& path) { released([&, to = path_of(path)] { t.save(to); }); })
      .def("load", [](Trainer& t, const nb::bytes& path) { released([&, from = path_of(path)] { t.load(from); }); });
  m.def("solver",
        [](nb::handle source, Keywords keywords) { return Solver(objective_of(source), solver_options(keywords)); });
  nb::class_<Solver>(m, "Solver").def("solve", [](const Solver& solver, bool maximizes, nb::handle bar) {
    return released([&] { return maximizes ? solver.maximize() : solver.minimize(); }, bar);
  });
}

/// mpi4py carries the messages, so the wheel links no MPI and works with any.
struct Job {
  ranks::Connect connect;
  ranks::Neighbours neighbours;
};

Job job_of(int rank, int count, nb::handle allgather, int rank_here, int count_here, bool allows_threads) {
  const auto gather = [allgather](const std::string& own) {
    const WithGil gil;
    std::vector<std::string> all;
    for (const nb::bytes& bytes : call<std::vector<nb::bytes>>(allgather, as_bytes(own)))
      all.emplace_back(bytes.c_str(), bytes.size());
    return all;
  };
  return {[=] { return ranks::Link{rank, count, gather}; }, {rank_here, count_here, allows_threads}};
}

void bind_ranks(nb::module_& m) {
  nb::class_<Job>(m, "Job")
      .def(nb::new_(&job_of))
      .def("compile",
           [](const Job& job, Model model, Keywords keywords) {
             return released(
                 [&, o = compile_options(keywords)] { return ranks::compile(job.connect, job.neighbours, model, o); });
           })
      .def("fit", [](const Job& job, nb::handle model, Keywords keywords, nb::handle bar) {
        const vi::FitOptions o = fit_options(keywords);
        return released(
            [&, place = here()] { return ranks::fit(job.connect, job.neighbours, bayesian(model), o, place); }, bar);
      });
  using J = const ranks::Joined&;
  const auto goal = [](bool maximizes) { return maximizes ? Goal::maximize : Goal::minimize; };
  nb::class_<ranks::Joined>(m, "Joined")
      .def("local", [](J program) { return program.local; })
      .def("estimate",
           [](J program, Keywords keywords, nb::handle bar) {
             return released([&, options = run_options(keywords)] { return ranks::estimate(program, options); }, bar);
           })
      .def("train",
           [goal](J program, bool maximizes, Keywords keywords, nb::handle bar) {
             return as_python(
                 released([&, o = train_options(keywords)] { return ranks::train(program, o, goal(maximizes)); }, bar));
           })
      .def("trainer", [goal](J program, bool maximizes, Keywords keywords) {
        return released([&, o = train_options(keywords)] { return ranks::trainer(program, o, goal(maximizes)); });
      });
}

}  // namespace

void bind_runs(nb::module_& m) {
  bind_program(m);
  bind_external(m);
  bind_training(m);
  bind_ranks(m);
}

}  // namespace montegrad::python
