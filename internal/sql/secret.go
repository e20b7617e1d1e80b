package sql

import "regexp"

// HoldsSecret reports whether text, which need not parse, spells out what looks like a secret or
// the value of an option that isSecret names. A ${NAME} gives nothing away.
func HoldsSecret(text string, isSecret func(option string) bool) bool {
	secrets := (&source{text: text}).hiddenIn(0, len(text))
	for _, m := range regexp.MustCompile(`'([\w.-]+)'\s*=\s*'?`+secretValue).FindAllStringSubmatchIndex(text, -1) {
		if isSecret(text[m[2]:m[3]]) {
			secrets = append(secrets, span{m[4], m[5]})
		}
	}
	reference := regexp.MustCompile(`^\$\{\w+\}$`)
	for _, s := range secrets {
		if !reference.MatchString(text[s.from:s.to]) {
			return true
		}
	}
	return false
}
