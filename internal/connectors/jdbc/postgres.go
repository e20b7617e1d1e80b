package jdbc

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
)

type postgres struct{}

// serverTypes gives libpq's word for each targetServerType of the JDBC driver.
var serverTypes = map[string]string{
	"": "", "any": "any", "primary": "read-write", "master": "read-write", "preferprimary": "any",
	"secondary": "standby", "slave": "standby", "prefersecondary": "prefer-standby", "preferslave": "prefer-standby",
}

func postgresTLSMode(a *address) string {
	ssl, given := a.params["ssl"]
	switch mode := strings.ToLower(a.params["sslmode"]); {
	case mode != "" || !given || strings.EqualFold(ssl, "false"):
		return mode
	case strings.HasSuffix(a.params["sslfactory"], ".NonValidatingFactory"):
		return "require"
	}
	return "verify-full"
}

func checkPostgresParams(a *address) error {
	if !slices.Contains([]string{"", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"}, postgresTLSMode(a)) {
		return refuse.Option(urlOption, "its sslmode must be disable, allow, prefer, require, verify-ca or verify-full")
	}
	if _, known := serverTypes[strings.ToLower(a.params["targetservertype"])]; !known {
		return refuse.Option(urlOption, "its targetServerType must be any, primary, secondary, preferPrimary or preferSecondary")
	}
	if strings.EqualFold(a.params["gssencmode"], "require") {
		return refuse.Option(urlOption, "GSS encryption is not supported; use sslmode")
	}
	return nil
}

func postgresConfig(a *address) (*pgconn.Config, error) {
	var hosts, ports []string
	for _, hostAndPort := range a.hosts {
		host, port, _ := net.SplitHostPort(hostAndPort)
		hosts, ports = append(hosts, host), append(ports, port)
	}
	var text strings.Builder
	for name, value := range map[string]string{
		"host": strings.Join(hosts, ","), "port": strings.Join(ports, ","), "dbname": a.database, "user": a.user,
		"sslmode": postgresTLSMode(a), "sslrootcert": a.params["sslrootcert"], "sslcert": a.params["sslcert"],
		"sslkey": a.params["sslkey"], "sslpassword": a.params["sslpassword"], "channel_binding": a.params["channelbinding"],
		"target_session_attrs": serverTypes[strings.ToLower(a.params["targetservertype"])],
		"connect_timeout":      strconv.Itoa(int(a.connectTimeout.Seconds())),
		"application_name":     cmp.Or(a.params["applicationname"], "pawl"),
		"search_path":          a.params["currentschema"], "options": a.params["options"], "client_encoding": "UTF8",
	} {
		if value != "" {
			fmt.Fprintf(&text, "%s='%s' ", name, strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value))
		}
	}
	config, err := pgconn.ParseConfig(text.String())
	if err != nil {
		// The outer error quotes the whole text.
		return nil, fmt.Errorf("check the parameters of the URL: %w", cmp.Or(errors.Unwrap(err), errors.New("one is not valid")))
	}
	config.Password = cmp.Or(a.password, config.Password)
	return config, nil
}

func (postgres) connect(ctx context.Context, to *address) (driverConn, error) {
	config, err := postgresConfig(to)
	if err != nil {
		return nil, err
	}
	raw, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	c := postgresConn{raw}
	if _, err := c.run(ctx, statementOf("SET DateStyle = ISO; SET extra_float_digits = 3; SET bytea_output = hex"), nil); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

type postgresConn struct{ *pgconn.PgConn }

func (c postgresConn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Close(ctx) // the socket is closed either way
}

func (c postgresConn) run(ctx context.Context, s statement, each func([][]byte) error) (int64, error) {
	if len(s.args) == 0 && each == nil {
		return 0, c.Exec(ctx, s.sql).Close()
	}
	values, formats := make([][]byte, len(s.args)), make([]int16, len(s.args))
	for i, arg := range s.args {
		if data, isBinary := arg.([]byte); isBinary {
			values[i], formats[i] = data, 1
		} else {
			values[i] = fmt.Append([]byte{}, arg)
		}
	}
	result := c.ExecParams(ctx, s.sql, values, nil, formats, nil)
	for each != nil && result.NextRow() {
		if err := each(result.Values()); err != nil {
			_ = c.Conn().Close() // so as not to read the rest
			_, _ = result.Close()
			return 0, err
		}
	}
	tag, err := result.Close()
	return tag.RowsAffected(), err
}

// textArrays turns values, row after row, into a text[] in binary form for each column.
func textArrays(values [][]byte, columns int) []any {
	const textOID = 25
	arrays := make([]any, columns)
	for c := range arrays {
		var array []byte
		// One dimension, may hold NULLs, the elements' type, the length and the lower bound.
		for _, field := range [...]int{1, 1, textOID, len(values) / columns, 1} {
			array = binary.BigEndian.AppendUint32(array, uint32(field))
		}
		for i := c; i < len(values); i += columns {
			size := len(values[i])
			if values[i] == nil {
				size = -1
			}
			array = append(binary.BigEndian.AppendUint32(array, uint32(size)), values[i]...)
		}
		arrays[c] = array
	}
	return arrays
}

func postgresCode(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

func hasPrefixIn(code string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

// The codes are those of appendix A of PostgreSQL's manual.
func (postgres) explain(err error) error {
	failure, fromServer := errors.AsType[*pgconn.PgError](err)
	if !fromServer {
		// While a standby is being promoted, no host is of the wanted kind.
		if isNetworkError(err) || errors.Is(err, pgconn.ErrConnClosed) || strings.Contains(err.Error(), "ValidateConnect failed") {
			return connector.Mark(err, connector.ErrTransient)
		}
		return err
	}
	if err = failure; failure.Detail != "" {
		err = fmt.Errorf("%w: %s", err, failure.Detail)
	}
	switch code := failure.Code; {
	case hasPrefixIn(code, "28"):
		return fmt.Errorf("%w; check '%s' and '%s', and the server's pg_hba.conf", err, userOption, passwordOption)
	case code == "3D000":
		return fmt.Errorf("%w; create it, or correct '%s'", err, urlOption)
	case code == "42501":
		return fmt.Errorf("%w; see the grants in docs/connectors/jdbc.md", err)
	// Connections, conflicts, resources, shutdowns and cancels, a lock time-out, a server that is
	// read-only after a failover, and the idle and transaction time-outs.
	case !isMalformed(failure) && hasPrefixIn(code, "08", "40", "53", "57", "55P03", "25006", "25P03", "25P04"):
		return connector.Mark(err, connector.ErrTransient)
	}
	return err
}

// isMalformed reports whether the server could not read what it was sent. PgBouncer gives the same
// code to its own failures, such as losing the server, but names no routine.
func isMalformed(failure *pgconn.PgError) bool {
	return failure.Code == "08P01" && failure.Routine != ""
}

func (postgres) refusal(err error) error {
	failure, fromServer := errors.AsType[*pgconn.PgError](err)
	switch {
	case !fromServer:
		return nil
	// A key hit twice, bad data, a constraint, a view's check, a value too large for its index, and
	// a trigger's RAISE, ASSERT or STRICT.
	case hasPrefixIn(failure.Code, "21", "22", "23", "44", "54000", "54001", "P0"),
		// A binary value was cut short because its column was widened.
		isMalformed(failure),
		// Row-level security, which has the code of a missing grant.
		failure.Code == "42501" && failure.Routine == "ExecWithCheckOptions",
		// Types such as tsvector and ltree report a syntax error, but at no place in any statement.
		failure.Code == "42601" && failure.Position == 0 && failure.Where == "":
		return connector.ErrRejected
	}
	return nil
}

func (postgres) timedOut(err error) bool { return hasPrefixIn(postgresCode(err), "57014", "25P04") }

func (postgres) lacksTable(err error) bool { return postgresCode(err) == "42P01" }
