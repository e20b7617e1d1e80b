package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pawl-sql/pawl/internal/settings"
)

const completionExample = `  source <(pawl completion bash)
  pawl completion zsh > "${fpath[1]}/_pawl"
  pawl completion fish > ~/.config/fish/completions/pawl.fish`

// flagValues are those worth offering for a flag of any command.
var flagValues = map[string][]string{
	"format":      {"table", "jsonl", "csv"},
	logFormatFlag: {"text", "json"},
	httpFlag:      {":8080"},
}

// addCompletions tells the user's shell what each command takes, going by the words of its help.
func addCompletions(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	for _, command := range append([]*cobra.Command{root}, root.Commands()...) {
		if command.Name() == "completion" {
			command.Example = completionExample
		}
		if strings.Contains(command.Use, ".sql") {
			command.ValidArgsFunction = cobra.FixedCompletions([]string{"sql"}, cobra.ShellCompDirectiveFilterFileExt)
		}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if complete := flagCompletion(flag); complete != nil {
				_ = command.RegisterFlagCompletionFunc(flag.Name, complete) // fails if the command has its own
			}
		})
	}
}

func flagCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	switch takes, _ := pflag.UnquoteUsage(flag); {
	case flagValues[flag.Name] != nil:
		return cobra.FixedCompletions(flagValues[flag.Name], cobra.ShellCompDirectiveNoFileComp)
	case flag.Name == "set":
		return completeSetting
	case takes == "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case takes == "FILE":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	return nil
}

func completeSetting(_ *cobra.Command, _ []string, typed string) (choices []cobra.Completion, _ cobra.ShellCompDirective) {
	key, _, hasValue := strings.Cut(typed, "=")
	for _, setting := range settings.Declared {
		switch {
		case setting.Ignored || strings.Contains(setting.Name, "*"):
		case !hasValue:
			choices = append(choices, cobra.CompletionWithDesc(setting.Name+"=", setting.Doc))
		case setting.Name == key:
			for _, value := range settings.Choices(setting) {
				choices = append(choices, key+"="+value)
			}
		}
	}
	if hasValue {
		return choices, cobra.ShellCompDirectiveNoFileComp
	}
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
