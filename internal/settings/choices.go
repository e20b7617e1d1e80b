package settings

import "github.com/pawl-sql/pawl/connector"

// Choices returns the values of a setting or an option, if it has only a few.
func Choices(option connector.Option) []string {
	if option.Type == connector.BoolOption {
		return []string{"true", "false"}
	}
	return option.Choices
}
