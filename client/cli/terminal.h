#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace grove::cli {

// `text` with whatever a terminal would act on, newlines included, escaped.
std::string Printable(std::string_view text);
// The same, but keeps line breaks.
std::string PrintableLines(std::string_view text);

// The values are SGR codes.
enum class Style {
  kPlain = 0,
  kBold = 1,
  kDim = 2,
  kRed = 31,
  kGreen = 32,
  kYellow = 33,
  kCyan = 36
};

// Printable(text), styled if stdout is a terminal and NO_COLOR is not set.
std::string Styled(std::string_view text, Style style);

struct Cell {
  std::string text;
  Style style = Style::kPlain;
};
using Row = std::vector<Cell>;

// Aligned columns of printable text, a line for each row.
std::string Table(const std::vector<Row>& rows);
// The same under a heading, or the line `if_empty`.
std::string Table(const std::vector<std::string>& heading, std::vector<Row> rows,
                  std::string_view if_empty);

bool StdoutIsTerminal();
size_t TerminalRows();

// Replaces what the terminal shows. Lines are cut at its edge, and those past its foot are counted.
void Redraw(std::string_view frame);

}  // namespace grove::cli
