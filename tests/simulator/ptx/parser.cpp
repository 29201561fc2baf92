// PTX text to a Module. The arguments of a call live in local memory, and are copied around it.
#include <cstring>
#include <unordered_map>

#include "tests/simulator/ptx/opcode.hpp"
#include "tests/simulator/ptx/tokens.hpp"

namespace ptxsim {
namespace {

struct Symbol {
  Register value = sink;  // for a variable, the constant that holds its address
  Variable argument;      // if it is one of a call's
};

struct Declaration {
  std::string name;
  u64 alignment = 0, element = 0, bytes = 0;
};

u64 round_up(u64 x, u64 to) { return (x + to - 1) / to * to; }

/// Leaves a gap before each variable, and gives it no more alignment than it asked for.
Variable place(std::vector<Variable>& placed, const Declaration& declared) {
  constexpr u64 gap = 16;
  const u64 used = placed.empty() ? 0 : placed.back().offset + placed.back().bytes;
  return placed.emplace_back(round_up(used + gap, 2 * declared.alignment) + declared.alignment, declared.bytes);
}

class Parser {
 public:
  Parser(Module& module, const PlaceGlobal& place_global) : m_(module), tokens_(module), place_global_(place_global) {
    scopes_.push_back({{"_", {sink}}, {"%laneid", {laneid}}, {"WARP_SZ", {constant(warp_size)}}});
    const std::pair<std::string, Register> triples[] = {
        {"%tid.", tid}, {"%ntid.", ntid}, {"%ctaid.", ctaid}, {"%nctaid.", nctaid}};
    for (const auto& [name, first] : triples) {
      for (Register k = 0; k < 3; ++k) scopes_[0][name + "xyz"[k]] = {first + k};
    }
  }

  void run() {
    while (!tokens_.peek().empty()) {
      const std::string word = tokens_.next();
      if (word == ".version" || word == ".target" || word == ".address_size") {
        tokens_.next();
      } else if (word == ".entry" || word == ".func") {
        function(word == ".entry");
      } else if (word != ".visible" && word != ".weak" && word != ".extern") {
        variable(word, module_shared_bytes_);
      }
    }
    for (const Instruction& call : m_.code) {
      if (call.kind == Kind::call && m_.functions[call.target].end == 0)
        fail("unsupported call to " + m_.functions[call.target].name);
    }
  }

 private:
  // Declarations

  Register constant(u64 bits) {
    const auto [entry, is_new] = m_.constants.try_emplace(bits, m_.registers);
    m_.registers += is_new ? 1 : 0;
    return entry->second;
  }

  Declaration declaration() {
    Declaration declared;
    while (tokens_.peek().starts_with('.')) {
      const std::string word = tokens_.next().substr(1);
      if (const std::optional<Type> type = type_named(word)) {
        declared.bytes = declared.element = type->bytes;
      } else if (word == "align") {
        declared.alignment = tokens_.number();
      } else if (word != "ptr" && word != "global") {
        tokens_.unsupported();
      }
    }
    declared.alignment = std::max(declared.alignment, declared.element);
    declared.name = tokens_.next();
    for (; tokens_.accept("["); tokens_.expect("]")) declared.bytes *= tokens_.at_number() ? tokens_.number() : 0;
    return declared;
  }

  u64 global_variable(const Declaration& declared) {
    std::vector<u8> contents(declared.bytes);
    if (tokens_.accept("=")) {
      const bool is_list = tokens_.accept("{");
      for (u64 at = 0; at == 0 || tokens_.accept(","); at += declared.element) {
        const u64 value = tokens_.number();
        std::memcpy(&contents.at(at), &value, declared.element);
      }
      if (is_list) tokens_.expect("}");
    }
    return place_global_(contents);
  }

  void variable(const std::string& space, u64& shared_bytes) {
    const Declaration declared = declaration();
    Symbol& symbol = scopes_.back()[declared.name];
    if (space == ".global" || space == ".const") {
      symbol = {constant(global_variable(declared))};
    } else if (space == ".shared") {
      symbol = {constant(declared.bytes == 0 ? dynamic_shared_offset : place(m_.shared, declared).offset)};
      shared_bytes += declared.bytes;
    } else if (space == ".local") {
      symbol = {constant(place(m_.local, declared).offset)};
      m_.functions.at(current_).stack_bytes += declared.bytes;
    } else if (space == ".param") {
      const Variable argument = place(m_.local, declared);
      symbol = {constant(argument.offset), argument};
    } else {
      tokens_.unsupported();
    }
    tokens_.expect(";");
  }

  void registers() {
    if (!type_named(tokens_.next().substr(1))) tokens_.unsupported();
    do {
      const std::string name = tokens_.next();
      if (tokens_.accept("<")) {
        for (u64 k = 0, count = tokens_.number(); k < count; ++k)
          scopes_.back()[name + std::to_string(k)] = {m_.registers++};
        tokens_.expect(">");
      } else {
        scopes_.back()[name] = {m_.registers++};
      }
    } while (tokens_.accept(","));
    tokens_.expect(";");
  }

  std::vector<Declaration> parameter_list() {
    std::vector<Declaration> list;
    if (!tokens_.accept("(")) return list;
    for (; tokens_.accept(".param"); tokens_.accept(",")) list.push_back(declaration());
    tokens_.expect(")");
    return list;
  }

  /// A prototype may have placed them already.
  void bind(const std::vector<Declaration>& list, std::vector<Variable>& placed, bool is_kernel) {
    for (std::size_t k = 0; k < list.size(); ++k) {
      if (k == placed.size()) {
        const u64 used = k == 0 ? 0 : placed.back().offset + placed.back().bytes;
        placed.push_back(is_kernel ? Variable{round_up(used, list[k].alignment), list[k].bytes}
                                   : place(m_.local, list[k]));
      }
      scopes_.back()[list[k].name] = {constant(placed[k].offset), is_kernel ? Variable{} : placed[k]};
    }
  }

  u32 function_named(const std::string& name) {
    const auto index = std::ranges::find(m_.functions, name, &Function::name) - m_.functions.begin();
    if (index == std::ssize(m_.functions)) m_.functions.push_back({.name = name});
    return static_cast<u32>(index);
  }

  void function(bool is_kernel) {
    const std::vector<Declaration> results = parameter_list();
    current_ = function_named(tokens_.next());
    Function& f = m_.functions[current_];
    f.is_kernel = is_kernel;
    f.shared_bytes = module_shared_bytes_;
    scopes_.emplace_back();
    bind(results, f.results, false);
    bind(parameter_list(), f.params, is_kernel);
    if (tokens_.accept(".maxntid")) {
      for (f.max_threads = tokens_.number(); tokens_.accept(",");) f.max_threads *= tokens_.number();
    }
    if (tokens_.accept(".minnctapersm")) tokens_.number();
    if (!tokens_.accept(";")) body();
    scopes_.pop_back();
  }

  void body() {
    const auto entry = static_cast<u32>(m_.code.size());
    labels_.clear();
    jumps_.clear();
    tokens_.expect("{");
    block();
    Function& f = m_.functions[current_];
    f.entry = entry;
    f.end = labels_[""] = m_.code.size();
    m_.code.push_back({.kind = Kind::end});
    for (const auto& [at, label] : jumps_) m_.code[at].target = labels_.at(label);
    find_joins(m_.code, f);
  }

  void block() {
    scopes_.emplace_back();
    while (!tokens_.accept("}")) {
      const std::string word = tokens_.next();
      if (word == "{") {
        block();
      } else if (word == ".reg") {
        registers();
      } else if (word == ".pragma") {
        tokens_.next();
        tokens_.expect(";");
      } else if (word.starts_with('.')) {
        variable(word, m_.functions[current_].shared_bytes);
      } else if (tokens_.accept(":")) {
        if (!labels_.emplace(word, m_.code.size()).second) tokens_.unsupported();
      } else {
        statement(word);
      }
    }
    scopes_.pop_back();
  }

  // Operands

  Symbol symbol() {
    if (tokens_.at_number()) return {constant(tokens_.number())};
    const std::string name = tokens_.next();
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    tokens_.unsupported();
  }

  /// One operand, or several in braces.
  std::vector<Register> operands() {
    if (!tokens_.accept("{")) return {symbol().value};
    std::vector<Register> list;
    do list.push_back(symbol().value);
    while (tokens_.accept(","));
    tokens_.expect("}");
    return list;
  }

  void more_inputs(Instruction& i) {
    while (tokens_.accept(",")) {
      for (const Register input : operands()) i.in.at(i.inputs++) = input;
    }
  }

  void address(Instruction& i) {
    tokens_.expect("[");
    const Symbol base = symbol();
    if (base.argument.bytes != 0) i.space = Space::local;
    i.in[i.inputs++] = base.value;
    if (tokens_.accept("+")) i.offset = tokens_.number();
    tokens_.expect("]");
  }

  // Instructions

  void statement(std::string word) {
    Instruction i{.line = tokens_.line()};
    if (word == "@") {
      i.guard_negated = tokens_.accept("!");
      i.guard = symbol().value;
      word = tokens_.next();
    }
    Opcode op(word);
    i.timing = timing_of(op);
    if (!op.types.empty()) i.type = op.types[0];
    const std::string& name = op.name;
    if (name == "ld" || name == "st" || name == "atom" || name == "red") {
      access(op, i);
    } else if (name == "shfl" || name == "vote" || name == "match" || name == "activemask") {
      collective(op, i);
    } else if (name == "bar" || name == "barrier") {
      barrier(op, i);
    } else if (name == "bra" || name == "ret" || name == "exit" || name == "trap") {
      jump(op, i);
    } else if (name == "call") {
      call(op, i);
    } else if (name == "mov" || name == "cvta") {
      move(op, i);
    } else {
      arithmetic(op, i);
    }
    if (!op.is_used_up()) tokens_.unsupported();
    tokens_.expect(";");
  }

  /// Adds one step of an instruction that takes several. It costs nothing, and keeps the guard.
  void step(const Instruction& whole, const std::string& opcode, Register out, const std::vector<Register>& in) {
    Instruction i{.guard_negated = whole.guard_negated, .guard = whole.guard, .out = {out}, .line = whole.line};
    for (const Register input : in) i.in[i.inputs++] = input;
    Opcode op(opcode);
    decode_arithmetic(op, i);
    m_.code.push_back(i);
  }

  static Space take_space(Opcode& op) {
    if (op.take("global") || op.take("const")) return Space::global;
    return op.take("shared")  ? Space::shared
           : op.take("local") ? Space::local
           : op.take("param") ? Space::param
                              : Space::generic;
  }

  void access(Opcode& op, Instruction& i) {
    i.kind = op.name == "ld" ? Kind::load : op.name == "st" ? Kind::store : Kind::atomic;
    i.takes_max = i.kind == Kind::atomic && i.type.kind == 'u' && op.take("max");
    if (op.types.size() != 1 || (i.kind == Kind::atomic && !i.takes_max && !op.take("add"))) tokens_.unsupported();
    i.space = take_space(op);
    i.width = op.take("v2") ? 2 : op.take("v4") ? 4 : 1;
    i.is_read_only = op.take("nc");
    op.take("volatile");
    if (op.name == "ld" || op.name == "atom") {
      std::ranges::copy(operands(), i.out.begin());
      tokens_.expect(",");
    }
    address(i);
    more_inputs(i);
    m_.code.push_back(i);
  }

  void collective(Opcode& op, Instruction& i) {
    if (op.name == "activemask") {
      i.kind = Kind::active_mask;
    } else if (!op.take("sync")) {
      tokens_.unsupported();
    } else if (op.name == "shfl") {
      i.kind = op.take("up")     ? Kind::shuffle_up
               : op.take("down") ? Kind::shuffle_down
               : op.take("bfly") ? Kind::shuffle_xor
                                 : Kind::shuffle_index;
      op.take("idx");
    } else if (op.take("any")) {
      i.kind = op.name == "match" ? Kind::match_any : Kind::vote_any;
    } else if (op.name == "vote") {
      i.kind = op.take("all") ? Kind::vote_all : Kind::ballot;
      op.take("ballot");
    }
    i.out[0] = symbol().value;
    if (tokens_.accept("|")) i.out[1] = symbol().value;
    more_inputs(i);
    m_.code.push_back(i);
  }

  void barrier(Opcode& op, Instruction& i) {
    i.kind = op.take("warp") ? Kind::warp_barrier : Kind::block_barrier;
    i.in[i.inputs++] = symbol().value;
    if (!op.take("sync") || (i.kind == Kind::block_barrier && i.in[0] != zero)) tokens_.unsupported();
    m_.code.push_back(i);
  }

  void jump(Opcode& op, Instruction& i) {
    const bool exits = op.name == "exit" || (op.name == "ret" && m_.functions[current_].is_kernel);
    i.kind = exits ? Kind::exit : op.name == "trap" ? Kind::trap : Kind::branch;
    i.is_uniform = op.take("uni");
    jumps_.emplace_back(m_.code.size(), op.name == "bra" ? tokens_.next() : "");
    m_.code.push_back(i);
  }

  std::vector<Variable> argument_list() {
    std::vector<Variable> list;
    if (!tokens_.accept("(")) return list;
    for (; !tokens_.accept(")"); tokens_.accept(",")) list.push_back(symbol().argument);
    return list;
  }

  void call(Opcode& op, Instruction& i) {
    op.take("uni");
    const std::vector<Variable> results = argument_list();
    tokens_.accept(",");
    i.kind = Kind::call;
    i.target = function_named(tokens_.next());
    if (i.target == current_) tokens_.unsupported();
    tokens_.accept(",");
    const auto copy = [&](const std::vector<Variable>& from, const std::vector<Variable>& to) {
      if (from.size() != to.size()) tokens_.unsupported();
      for (std::size_t k = 0; k < from.size(); ++k) {
        Instruction each = i;
        each.kind = Kind::copy_argument;
        each.in = {constant(from[k].offset), constant(to[k].offset)};
        each.offset = from[k].bytes;
        each.timing = {};
        m_.code.push_back(each);
      }
    };
    copy(argument_list(), m_.functions[i.target].params);
    m_.code.push_back(i);
    copy(m_.functions[i.target].results, results);
  }

  void move(Opcode& op, const Instruction& i) {
    const std::vector<Register> to = operands();
    tokens_.expect(",");
    const std::vector<Register> from = operands();
    const u64 part = 8 * i.type.bytes / std::max(to.size(), from.size());
    if (op.name == "cvta") {
      const u64 base = window(take_space(op));
      step(i, op.take("to") ? "sub.u64" : "add.u64", to[0], {from[0], constant(base)});
    } else if (to.size() > 1) {
      for (u64 k = 0; k < to.size(); ++k) step(i, "shr.u64", to[k], {from[0], constant(k * part)});
    } else {
      step(i, "mov.b64", to[0], {from[0]});
      for (u64 k = 1; k < from.size(); ++k) {
        step(i, "bfi.b64", to[0], {from[k], to[0], constant(k * part), constant(part)});
        m_.code.back().kind = Kind::pack;
      }
    }
  }

  void arithmetic(Opcode& op, Instruction& i) {
    i.out[0] = symbol().value;
    more_inputs(i);
    const bool carries_in = op.name == "addc" || op.name == "subc" || op.name == "madc";
    const bool carries_out = op.take("cc");
    Lanewise carry_out = nullptr;
    if (carries_in || carries_out) {
      std::tie(i.compute, carry_out) = decode_with_carry(op);
      if (i.inputs == 2) i.in[2] = zero;
      i.in[3] = carries_in ? carry_ : Register{zero};
      i.inputs = 4;
    } else {
      decode_arithmetic(op, i);
    }
    if (i.compute == nullptr) tokens_.unsupported();
    if (carries_out) {
      Instruction& first = m_.code.emplace_back(i);
      first.compute = carry_out;
      first.out = {next_carry_};
      first.timing = {};
    }
    m_.code.push_back(i);
    if (carries_out) step(i, "mov.b64", carry_, {next_carry_});
  }

  Module& m_;
  Tokens tokens_;
  const PlaceGlobal& place_global_;
  std::vector<std::unordered_map<std::string, Symbol>> scopes_;
  std::unordered_map<std::string, u32> labels_;  // the empty one is the function's end
  std::vector<std::pair<std::size_t, std::string>> jumps_;
  u32 current_ = 0;
  u64 module_shared_bytes_ = 0;
  Register carry_ = m_.registers++, next_carry_ = m_.registers++;
};

}  // namespace

std::string Module::source_line(u32 line) const {
  std::istringstream lines(text);
  std::string found;
  while (line-- > 0) std::getline(lines, found);
  std::ranges::replace(found, '\t', ' ');
  return found.erase(0, found.find_first_not_of(' '));
}

Module parse(std::string text, const PlaceGlobal& place_global) {
  Module module{.text = std::move(text)};
  Parser(module, place_global).run();
  return module;
}

}  // namespace ptxsim
