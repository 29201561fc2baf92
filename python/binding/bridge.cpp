#include "python/binding/bridge.hpp"

#include <fmt/core.h>

#include <atomic>
#include <set>
#include <thread>

#include "host/common/foreign.hpp"
#include "host/trace/tracer.hpp"

namespace montegrad::python {
namespace {

nb::handle error_type;
std::atomic<std::thread::id> exiting_thread;

/// An mg.Error from a callback, with its traceback.
class ErrorFromPython : public Error {
 public:
  ErrorFromPython(const std::string& text, std::shared_ptr<nb::python_error> raised)
      : Error(text), original(std::move(raised)) {}
  std::shared_ptr<nb::python_error> original;
};

std::string bytes_of(nb::handle text) {
  const auto encoded = nb::borrow<nb::bytes>(nb::str(text).attr("encode")("utf-8", "replace"));
  return {encoded.c_str(), encoded.size()};
}

/// Those that pass on a user's call, and whose lines would mean nothing to them.
bool is_in_a_library(nb::handle module) {
  constexpr std::array libraries{"montegrad", "numpy", "pandas", "scipy", "torch", "jax", "copy", "pickle"};
  const std::string name = bytes_of(module);
  return std::ranges::count(libraries, name.substr(0, name.find('.'))) > 0;
}

/// Once Python has gone, even asking is unsafe. A thread that was already waiting is unwound.
void unless_exiting(const std::function<void()>& take_gil) try {
  const std::thread::id exiting = exiting_thread;
  if (exiting != std::thread::id() && exiting != std::this_thread::get_id() && PyGILState_Check() == 0) park();
  take_gil();
} catch (const abi::__forced_unwind&) {
  park();
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) try {
  std::rethrow_exception(thrown);
} catch (const detail::ForeignException& foreign) {
  nb::python_error(*static_cast<nb::python_error*>(foreign.original.get())).restore();
} catch (const ErrorFromPython& error) {
  nb::python_error(*error.original).restore();
} catch (const Error& error) {
  // A failure of the model names the model's line already.
  const std::string text = error.what();
  const std::size_t colon = text.find(':');
  const bool has_line = colon != std::string::npos && text[colon + 1] >= '1' && text[colon + 1] <= '9';
  PyErr_SetObject(error_type.ptr(), in_python(has_line ? text : fmt::format("{}: {}", here().text(), text)).ptr());
}

}  // namespace

Place here() {
  static auto* files = new std::set<std::string, std::less<>>;  // a Place may outlive everything else
  for (auto frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame())); frame.is_valid() && !frame.is_none();
       frame = frame.attr("f_back")) {
    if (is_in_a_library(frame.attr("f_globals").attr("get")("__name__"))) continue;
    const std::string& file = *files->insert(bytes_of(frame.attr("f_code").attr("co_filename"))).first;
    return {file.c_str(), PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()))};
  }
  return {};
}

Place arrive() {
  const Place place = here();
  if (trace::Tracer::active() == nullptr) {
    fail(
        "a traced value, an input or a distribution was used outside a model; they work only inside the function given "
        "to compile, on its thread. Move that code into it, or read an input with get().");
  }
  trace::Tracer::at(place);
  return place;
}

void fail(const std::string& message) { throw Error(fmt::format("{}: {}", here().text(), message)); }

nb::str in_python(std::string text) {
  for (const std::string_view scope :
       {"Device", "Precision", "Estimator", "Scoring", "Sampling", "Jumps", "Baseline", "Guide", "Estimate",
        "Minibatch", "Flat", "across", "importance", "linalg", "vi"}) {
    const std::string spelling = fmt::format("{}::", scope);
    for (std::size_t at = 0; (at = text.find(spelling, at)) != std::string::npos;)
      text.replace(at + scope.size(), 2, ".");
  }
  for (const std::string_view options : {"CompileOptions::", "RunOptions::", "DrawOptions::"}) {
    for (std::size_t at = 0; (at = text.find(options, at)) != std::string::npos;)
      text.replace(at, options.size(), "the option ");
  }
  for (std::size_t at = 0; (at = text.find("eturn false", at)) != std::string::npos;) text[at + 6] = 'F';
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

nb::list in_python(const std::vector<std::string>& texts) {
  nb::list all;
  for (const std::string& text : texts) all.append(in_python(text));
  return all;
}

void pass_on(nb::python_error& error) {
  const auto original = std::make_shared<nb::python_error>(std::move(error));
  if (original->matches(error_type)) throw ErrorFromPython(bytes_of(original->value()), original);
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass,hicpp-exception-baseclass): see its declaration
  throw detail::ForeignException{fmt::format("Python raised {}.", bytes_of(original->type().attr("__name__"))),
                                 original};
}

void park() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

WithGil::WithGil() {
  unless_exiting([&] { state_ = PyGILState_Ensure(); });
}

WithoutGil::~WithoutGil() {
  unless_exiting([&] { PyEval_RestoreThread(state_); });
}

void on_beat(nb::handle bar, std::uint64_t samples, std::uint64_t steps) {
  const WithGil gil;
  if (PyErr_CheckSignals() != 0) {
    nb::python_error interrupt;
    pass_on(interrupt);
  }
  if (bar.is_valid()) call<void>(bar, samples, steps);
}

nb::object as_array(std::vector<double> values) {
  auto* kept = new std::vector<double>(std::move(values));
  const nb::capsule owner(kept, [](void* p) noexcept { delete static_cast<std::vector<double>*>(p); });
  return nb::ndarray<nb::numpy, double>(kept->data(), {kept->size()}, owner).cast();
}

void bind_errors(nb::module_& m) {
  error_type = PyErr_NewExceptionWithDoc(
      "montegrad.Error", "Every failure that the library reports. Programs and inputs stay usable afterwards.",
      PyExc_RuntimeError, nullptr);
  m.attr("Error") = error_type;
  nb::register_exception_translator(translate);
  m.def("here", [] { return in_python(here().text()); });
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([] { exiting_thread = std::this_thread::get_id(); }));
}

}  // namespace montegrad::python
