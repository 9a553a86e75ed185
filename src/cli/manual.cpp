#include "base/install.hpp"
#include "base/text.hpp"
#include "cli/catalog.hpp"

namespace berth::cli {
namespace {

// Line for line, with nothing that roff would act on or set as a dash or a curly quote.
std::string verbatim(std::string_view text) {
  std::string roff = ".nf\n";
  for (const std::string_view line : split(trim(text), '\n')) {
    roff += "\\&";
    for (const char letter : line) {
      switch (letter) {
        case '\\': roff += "\\e"; break;
        case '-': roff += "\\-"; break;
        case '\'': roff += "\\(aq"; break;
        case '`': roff += "\\(ga"; break;
        default: roff += letter;
      }
    }
    roff += '\n';
  }
  return roff + ".fi\n";
}

constexpr std::string_view last_sections = R"(.SH EXIT STATUS
A command's own passes through. 124 is a timeout, 125 berth's own failure, 126 and 127 are as in a
shell, and 128+N is a signal. 2 is a usage error.
.SH SEE ALSO
.BR berthd (1),
and the manual in
.IR /usr/share/doc/berth .
)";

}  // namespace

std::string manual_page() {
  std::string page = format(R"(.TH BERTH 1 "" "berth {}"
.SH NAME
berth \- give an AI agent a private computer
.SH SYNOPSIS
.B berth
.RB [ \-\-owner
.IR MEMBER ]
.I COMMAND
.RI [ ARGUMENTS ]
.SH DESCRIPTION
{}.SH COMMANDS
)",
                            version(), verbatim(introduction));
  for (const auto& [name, summary, make] : catalog()) {
    const auto command = make();
    Syntax syntax;
    command->describe(syntax);
    page += format(".SS berth {}\n{}", name, verbatim(help_text(name, summary, syntax)));
  }
  return page + std::string(last_sections);
}

}  // namespace berth::cli
