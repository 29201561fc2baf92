// Data for models of the kinds in posteriordb. tests/truth/make_posteriors.py makes the same.
#pragma once

#include <montegrad/montegrad.hpp>

namespace bench::simulated {

using Series = montegrad::Data<montegrad::Vector>;

Series returns();
Series two_regimes();
Series two_clusters();

struct Homes {
  int counties;
  Series county, storey, radon;
};
Homes homes();

}  // namespace bench::simulated
