#include "host/backends/cpu/arrays/pieces.hpp"

#include <cstdlib>
#include <tuple>

namespace montegrad::cpu {

std::vector<Axis> axes_of(const arrays::Shape& extent, const std::vector<arrays::View>& views, int leader) {
  const auto& strides = views[leader].strides;
  std::array<int, arrays::rank> order{0, 1, 2, 3};
  std::ranges::sort(order, {}, [&](int d) { return std::tuple(strides[d] == 0, std::abs(strides[d]), -d); });
  std::vector<Axis> axes;
  for (const int d : order) {
    if (extent[d] == 1) continue;
    Axis& axis = axes.emplace_back(Axis{extent[d]});
    for (std::size_t k = 0; k < views.size(); ++k) axis.strides.at(k) = views[k].strides[d];
  }
  for (std::size_t k = 0; k + 1 < axes.size();) {
    const auto continues = [&](Size inner, Size outer) { return outer == inner * axes[k].extent; };
    if (std::ranges::equal(axes[k].strides, axes[k + 1].strides, continues)) {
      axes[k].extent *= axes[k + 1].extent;
      axes.erase(axes.begin() + static_cast<Size>(k) + 1);
    } else {
      ++k;
    }
  }
  return axes;
}

Pieces::Pieces(std::vector<Axis> all, Size most_columns, Size most_elements) {
  all.resize(std::max<std::size_t>(all.size(), 2));
  for (const Axis& axis : all) {
    const Size most = cuts_.empty() ? most_columns : cuts_.size() == 1 ? most_elements / cuts_[0].step : 1;
    const Size step = std::clamp<Size>(most, 1, axis.extent);
    cuts_.push_back({axis, step, (axis.extent + step - 1) / step});
    count_ *= cuts_.back().count;
    points_ *= axis.extent;
  }
}

}  // namespace montegrad::cpu
