// A user's model as a density over unbounded numbers.
#pragma once

#include <optional>

#include "montegrad/vi/model.hpp"

namespace montegrad::detail {

/// A latent, or a recorded value.
struct Named {
  /// "mu", "theta[3]" or "factor[1][2]"
  std::string element_name(int element) const;
  int size() const { return rows * cols; }
  bool operator==(const Named&) const = default;

  std::string name;
  int rank = 0, rows = 1, cols = 1;
  int free_size = 0;  // of a continuous latent
  int outcomes = 0;   // of a discrete one
};

/// One call of the model, and what it declared.
class ModelRun {
 public:
  /// Without `free`, the latents are stand-ins. `combination` numbers the outcomes of all the discrete ones.
  ModelRun(const std::function<void(vi::Model&)>& model, std::optional<Vector> free, Int combination,
           const std::vector<Named>* expected);

  Vector continuous(Named named, const Support& support, Place place);
  Vector discrete(Named named, const Support& support, std::vector<Int>& outcomes, Place place);
  void record(const Named& named, const Vector& value, Place place);

  std::vector<Named> names;
  std::vector<Vector> values;
  Real log_density;
  int dimension = 0, combinations = 1;

 private:
  void declare(const Named& named, Place place);

  std::optional<Vector> free_;
  Int combination_;
  const std::vector<Named>* expected_;
  int loop_;
};

class Joint {
 public:
  /// Calls the model to learn its names and sizes. Keep it alive.
  Joint(const std::function<void(vi::Model&)>& model, Place place);

  /// With the Jacobians, and the discrete latents summed out.
  Real log_density(const Vector& free, bool takes_all_rows) const;
  /// Those of all the names, side by side. It draws the discrete latents, given the others.
  Vector values(const Vector& free) const;
  /// The latent that one of the free numbers belongs to.
  const std::string& owner_of(int coordinate) const;

  std::vector<Named> names;
  int dimension = 0;

 private:
  Vector log_densities(const Vector& free) const;

  const std::function<void(vi::Model&)>& model_;
  Place place_;
  int combinations_ = 1;
};

}  // namespace montegrad::detail
