#include "client/cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "grove/engine/internal/text.h"
#include "grove/engine/utf8.h"

namespace grove::cli {
namespace {

std::vector<std::string> SplitLines(std::string_view text) {
  return absl::StrSplit(std::string(text), '\n');
}

// In code points, which is the width of most scripts.
size_t Width(std::string_view text) {
  return std::ranges::count_if(Printable(text), std::not_fn(utf8::ContinuesCharacter));
}

}  // namespace

std::string Printable(std::string_view text) { return engine::internal::Printable(text); }

std::string PrintableLines(std::string_view text) {
  std::vector<std::string> lines = SplitLines(text);
  for (std::string& line : lines) line = Printable(line);
  return absl::StrJoin(lines, "\n");
}

std::string Styled(std::string_view text, Style style) {
  static const bool colour = StdoutIsTerminal() && std::getenv("NO_COLOR") == nullptr;
  if (!colour || style == Style::kPlain || text.empty()) return Printable(text);
  return absl::StrCat("\x1b[", static_cast<int>(style), "m", Printable(text), "\x1b[0m");
}

std::string Table(const std::vector<Row>& rows) {
  // One long cell pushes its own row out of line rather than widening them all.
  constexpr size_t kWidest = 48;
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(Width(row[i].text), kWidest));
    }
  }
  std::string table;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += Styled(row[i].text, row[i].style);
      line.append(widths[i] - std::min(widths[i], Width(row[i].text)) + 2, ' ');
    }
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return table;
}

std::string Table(const std::vector<std::string>& heading, std::vector<Row> rows,
                  std::string_view if_empty) {
  if (rows.empty()) return std::string(if_empty) + "\n";
  Row& top = *rows.emplace(rows.begin());
  for (const std::string& title : heading) top.push_back({title, Style::kBold});
  return Table(rows);
}

bool StdoutIsTerminal() { return isatty(STDOUT_FILENO) != 0; }

size_t TerminalRows() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 2 ? size.ws_row : 24;
}

void Redraw(std::string_view frame) {
  std::vector<std::string> lines = SplitLines(frame);
  if (lines.back().empty()) lines.pop_back();
  if (const size_t room = TerminalRows() - 1; lines.size() > room) {
    lines[room - 1] = absl::StrCat("… ", lines.size() - room + 1, " more lines");
    lines.resize(room);
  }
  // Wrapping is off only within the one write, so Ctrl-C leaves nothing to restore.
  std::cout << absl::StrCat("\x1b[?7l\x1b[H", absl::StrJoin(lines, "\x1b[K\n"),
                            "\x1b[K\n\x1b[J\x1b[?7h")
            << std::flush;
}

}  // namespace grove::cli
