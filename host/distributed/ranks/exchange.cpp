#include "host/distributed/ranks/exchange.hpp"

#include <exception>

#include "host/common/foreign.hpp"
#include "montegrad/error.hpp"

namespace montegrad::ranks {

std::vector<std::string> exchange(const Link& link, const std::function<std::string()>& work) {
  constexpr char succeeded = '+';
  constexpr char failed = '!';
  std::string own;
  std::exception_ptr foreign;
  try {
    own = work();
    if (!own.empty()) own += succeeded;
  } catch (const std::exception& error) {
    own = error.what() + std::string(1, failed);
  } catch (const detail::ForeignException& error) {
    own = error.text + failed;
    foreign = std::current_exception();
  } catch (...) {
    own = std::string("it threw something that is not a std::exception.") + failed;
  }

  std::vector<std::string> results = link.gather(own);
  if (foreign) std::rethrow_exception(foreign);
  for (int rank = 0; rank < link.ranks; ++rank) {
    std::string& result = results.at(rank);
    if (result.empty()) continue;
    const bool has_failed = result.back() == failed;
    result.pop_back();
    if (has_failed) throw Error("On rank " + std::to_string(rank) + ": " + result);
  }
  return results;
}

}  // namespace montegrad::ranks
