package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/lazy"
)

// hidesCode reports whether a call gives a program code that the policy cannot
// read, in an argument or on its input. Code in a file is the file's business.
func hidesCode(name string, args []word) bool {
	switch {
	case interpreters().MatchString(name):
		return runsInline(args)
	case slices.Contains([]string{"awk", "gawk", "mawk", "nawk"}, name):
		return slices.ContainsFunc(args, func(arg word) bool {
			return awkActs().MatchString(arg.text) || isStandardInput(arg)
		})
	case name == "sed" || name == "gsed":
		return !sedOnlyFilters(args)
	case name == "git":
		return gitIsConfigured(args)
	}
	return false
}

var (
	interpreters = lazy.Regexp(`^(python[0-9.]*|node|nodejs|deno|bun|perl|ruby|php|lua|osascript|pwsh|powershell)$`)
	inlineOption = lazy.Regexp(`(?i)^(-[a-z]{0,3}[cepr]|--(eval|print)|-(encoded)?command|eval$)`)
	scriptFile   = lazy.Regexp(`\.(py|[cm]?[jt]sx?|pl|rb|php|lua|ps1|scpt)$`)
	// awkActs finds what lets awk run a command or open a file by itself.
	awkActs = lazy.Regexp(`system|getline|ARGV|[|>@]`)
)

func isStandardInput(arg word) bool {
	name := path.Clean(arg.text)
	return name == "-" || name == "/dev/stdin" || strings.HasPrefix(name, "/dev/fd/")
}

// runsInline reports whether an interpreter's program is not in a file or a module.
// A word after an option may be its value, so the reading goes on past it.
func runsInline(args []word) bool {
	hasFile := false
	for i, arg := range args {
		switch {
		case inlineOption().MatchString(arg.text), isStandardInput(arg):
			return true
		case arg.text == "--version", arg.text == "-m":
			return false
		case arg.option():
		case i == 0 || !args[i-1].option():
			return false
		case !strings.HasPrefix(args[i-1].text, "--"):
			hasFile = hasFile || scriptFile().MatchString(arg.text)
		}
	}
	return !hasFile
}

var (
	sedFlags      = lazy.Regexp(`^(-[nErsuz]*(i.*)?|--(quiet|silent|regexp-extended|in-place(=.*)?|null-data|separate))$`)
	sedScriptNext = lazy.Regexp(`^(-[nErsuz]*e|--expression)$`)
)

// sedFilterPattern matches scripts that only print, delete and substitute. The
// commands and flags that are left out can write files and run commands.
func sedFilterPattern() string {
	// "D" stands for a delimiter. Inside brackets, one would not end the expression.
	const expression = `(\\.|\[\^?(\[:\w+:\]|[^D\[\]^\n])(\[:\w+:\]|[^D\[\]\n])*\]|[^D\\\[\n])*`
	address := `(\d+|\$|/` + strings.ReplaceAll(expression, "D", "/") + `/)`
	commands := []string{`[pdq=]`}
	for _, delimiter := range "/|#,:@" {
		substitution := `sD` + expression + `D(\\.|[^D\\\n])*D[gpiI0-9]*`
		commands = append(commands, strings.ReplaceAll(substitution, "D", regexp.QuoteMeta(string(delimiter))))
	}
	command := ` *(` + address + `(,` + address + `)?)? *!?(` + strings.Join(commands, "|") + `) *`
	return `^` + command + `([;\n]` + command + `)*;?$`
}

func sedOnlyFilters(args []word) bool {
	var scripts, operands []string
	for i, arg := range args {
		switch {
		case i > 0 && sedScriptNext().MatchString(args[i-1].text):
			scripts = append(scripts, arg.text)
		case arg.option() && !sedFlags().MatchString(arg.text) && !sedScriptNext().MatchString(arg.text):
			return false
		case !arg.option() && arg.text != "": // BSD's -i takes an empty suffix
			operands = append(operands, arg.text)
		}
	}
	if len(scripts) == 0 {
		scripts = operands[:min(1, len(operands))]
	}
	return !slices.ContainsFunc(scripts, func(script string) bool { return !sedFilter().MatchString(script) })
}

var sedFilter = lazy.Regexp(sedFilterPattern())

var harmlessGitSetting = lazy.Regexp(`(?i)^(user\.(name|email)=|color\.|core\.quotepath=|core\.pager=cat$)`)

// gitIsConfigured reports whether git is given a setting, many of which name a program to run.
func gitIsConfigured(args []word) bool {
	for i, arg := range args {
		switch {
		case i > 0 && args[i-1].text == "-c":
			if !harmlessGitSetting().MatchString(arg.text) {
				return true
			}
		case strings.HasPrefix(arg.text, "--config-env"), strings.HasPrefix(arg.text, "--exec-path="):
			return true
		case !arg.option() && (i == 0 || !args[i-1].option()):
			return false // the subcommand, whose own -c is another matter
		}
	}
	return false
}
