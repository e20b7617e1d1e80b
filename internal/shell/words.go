package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var keywords = strings.Fields(`ALL AND ARRAY AS ASC BEGIN BETWEEN BIGINT BOOLEAN BY BYTES CASE CAST COLUMNS COMMENT CREATE CROSS CUBE
	CUMULATE CURRENT DATE DAY DECIMAL DESC DESCRIBE DESCRIPTOR DISTINCT DOUBLE DROP ELSE END ENFORCED EXCEPT EXECUTE EXISTS EXPLAIN FALSE
	FILTER FLOAT FOR FROM FULL FUNCTIONS GROUP GROUPING HAVING HOP HOUR IF IN INNER INSERT INT INTERSECT INTERVAL INTO IS JOIN KEY LATERAL
	LEFT LIKE LIMIT MAP METADATA MINUTE MONTH NOT NULL OF OFFSET ON OR ORDER OUTER OVER PARTITION PARTITIONED PRECEDING PRIMARY QUALIFY
	RANGE RESET RIGHT ROLLUP ROW ROWS SECOND SELECT SESSION SET SETS SHOW SMALLINT STATEMENT STRING SYSTEM_TIME TABLE TABLES TEMPORARY
	THEN TIME TIMESTAMP TIMESTAMP_LTZ TINYINT TRUE TUMBLE UNBOUNDED UNION UNNEST USING VALUES VARCHAR VIEW VIEWS VIRTUAL WATERMARK WHEN
	WHERE WINDOW WITH YEAR`)

func isKeyword(word string) bool { return slices.Contains(keywords, strings.ToUpper(word)) }

// wordPattern finds comments, strings, names and symbols. Unlike the parser's lexer it takes any
// text, since what is being typed is seldom whole.
var wordPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)--[^\n]*|/\*.*?(?:\*/|$)|'(?:[^']|'')*'?|` + "`(?:[^`]|``)*`?" + `|[\pL\pM\d_$]+|\S`)
})

func isComment(word string) bool {
	return strings.HasPrefix(word, "--") || strings.HasPrefix(word, "/*")
}

func highlight(text string) string {
	return wordPattern().ReplaceAllStringFunc(text, func(word string) string {
		const faint, green, boldBlue, plain = "\x1b[2m", "\x1b[32m", "\x1b[1;34m", "\x1b[0m"
		switch {
		case isComment(word):
			return faint + word + plain
		case word[0] == '\'':
			return green + word + plain
		case isKeyword(word):
			return boldBlue + word + plain
		}
		return word
	})
}
