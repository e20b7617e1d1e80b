package plan

import (
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/settings"
)

// stateTTL returns how long to keep the state of an input that is made of the given tables: what a
// STATE_TTL hint says for one of them, or else the setting.
func (b *binder) stateTTL(blk *block, tables []string) (time.Duration, error) {
	for _, hint := range blk.Hints {
		for _, option := range hint.Options {
			if hint.Name != "STATE_TTL" || !slices.Contains(tables, option.Name) {
				continue
			}
			declared := []connector.Option{{Name: option.Name, Type: connector.DurationOption}}
			parsed, err := connector.ParseOptions(declared, map[string]string{option.Name: option.Value})
			if err != nil {
				return 0, blameOption(hint.Pos, hint.Options, "the STATE_TTL hint", err)
			}
			return parsed.Duration(option.Name), nil
		}
	}
	return b.settings.Duration(settings.StateTTL), nil
}

// refuseStrayTTL refuses a STATE_TTL hint that names no table of its query.
func (blk *block) refuseStrayTTL(s *scope) error {
	for _, hint := range blk.Hints {
		if hint.Name == "STATE_TTL" && len(hint.Options) == 0 {
			return hint.Errorf("the STATE_TTL hint takes tables and durations, as in STATE_TTL('orders'='1 d')")
		}
		for _, option := range hint.Options {
			if hint.Name == "STATE_TTL" && !slices.Contains(s.tables(), option.Name) {
				return option.Errorf("the STATE_TTL hint names no table of the query: %q%s", option.Name, advise(option.Name, s.tables(), "its tables"))
			}
		}
	}
	return nil
}
