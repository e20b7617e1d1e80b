package jdbc

import (
	"cmp"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
)

// address is a JDBC URL, taken apart. The URL may hold a password, so no message quotes it.
type address struct {
	dialect        dialect
	scheme         string
	hosts          []string
	database       string
	user, password string
	// params has its names in lower case.
	params                           map[string]string
	connectTimeout, statementTimeout time.Duration
}

const (
	defaultConnectTimeout   = 10 * time.Second
	defaultStatementTimeout = 2 * time.Minute
)

func parseAddress(o connector.Options) (*address, error) {
	text, query, _ := strings.Cut(strings.TrimSpace(o.Text(urlOption)), "?")
	scheme, rest, _ := strings.Cut(text, "://")
	a := &address{scheme: scheme, params: map[string]string{}}
	var port string
	var timeUnit time.Duration
	var checkParams func(*address) error
	switch scheme {
	case "jdbc:postgresql":
		a.dialect, port, timeUnit, checkParams = postgres{}, "5432", time.Second, checkPostgresParams
	case "jdbc:mysql":
		a.dialect, port, timeUnit, checkParams = mysql{}, "3306", time.Millisecond, checkMySQLParams
	default:
		return nil, refuse.Option(urlOption, "it must begin with jdbc:postgresql:// or jdbc:mysql://")
	}
	if strings.ContainsAny(rest, "@;&=") {
		return nil, refuse.Option(urlOption, "write it as %s://host:%s/database?name=value, and give the user in '%s' and '%s'", scheme, port, userOption, passwordOption)
	}
	hosts, database, _ := strings.Cut(rest, "/")
	var err error
	if a.database, err = url.PathUnescape(database); err != nil || a.database == "" {
		return nil, refuse.Option(urlOption, "it names no database: write %s://host:%s/database", scheme, port)
	}
	for host := range strings.SplitSeq(hosts, ",") {
		name, given, err := net.SplitHostPort(host)
		if err != nil {
			name, given = strings.Trim(host, "[]"), port
		}
		if _, err := strconv.ParseUint(given, 10, 16); err != nil {
			return nil, refuse.Option(urlOption, "its port is not a number up to 65535")
		}
		a.hosts = append(a.hosts, net.JoinHostPort(strings.ToLower(cmp.Or(name, "localhost")), given))
	}
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if a.params[strings.ToLower(name)], err = url.QueryUnescape(value); err != nil {
			return nil, refuse.Option(urlOption, "a parameter holds a %% that begins no escape: write it as %%25")
		}
	}
	a.user, a.password = cmp.Or(o.Text(userOption), a.params["user"]), cmp.Or(o.Text(passwordOption), a.params["password"])
	if a.connectTimeout, err = a.timeout("connectTimeout", timeUnit, defaultConnectTimeout); err != nil {
		return nil, err
	}
	if a.statementTimeout, err = a.timeout("socketTimeout", timeUnit, defaultStatementTimeout); err != nil {
		return nil, err
	}
	return a, checkParams(a)
}

func (a *address) timeout(name string, unit, otherwise time.Duration) (time.Duration, error) {
	n, err := strconv.ParseUint(cmp.Or(a.params[strings.ToLower(name)], "0"), 10, 31)
	if err != nil {
		return 0, refuse.Option(urlOption, "its %s is not a whole number", name)
	}
	return cmp.Or(time.Duration(n)*unit, otherwise), nil
}

// String names the database, and holds no secret.
func (a *address) String() string {
	id := a.scheme + "://" + strings.Join(a.hosts, ",") + "/" + a.database
	if schema := a.params["currentschema"]; schema != "" {
		id += "?currentSchema=" + schema
	}
	return id
}

// namePart is a schema's or a table's name.
type namePart struct {
	text   string
	quoted bool
}

// parseTableName splits a name at the dots that are outside double quotes and backticks.
func parseTableName(name string) ([]namePart, error) {
	parts := []namePart{{}}
	var quote byte
	for i := 0; i < len(name); i++ {
		part, c := &parts[len(parts)-1], name[i]
		switch {
		case quote == 0 && (c == '"' || c == '`') && part.text == "":
			quote, part.quoted = c, true
		case quote == 0 && c == '.':
			parts = append(parts, namePart{})
		case c == quote && (i+1 == len(name) || name[i+1] != quote):
			quote = 0
		default:
			if part.text += name[i : i+1]; c == quote {
				i++
			}
		}
	}
	if quote != 0 || len(parts) > 2 || parts[0].text == "" || parts[len(parts)-1].text == "" || name[0] == '(' {
		return nil, refuse.Option(tableOption, "'%s' is not a table or schema.table; to read a query, make it a view", name)
	}
	return parts, nil
}

func quoteWith(quote, name string) string {
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}
