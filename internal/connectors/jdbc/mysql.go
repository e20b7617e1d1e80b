package jdbc

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/tlsoptions"
	"github.com/pawl-sql/pawl/internal/refuse"
)

type mysql struct{}

// mysqlTLSMode reads sslMode, or the three flags that came before it.
func mysqlTLSMode(a *address) string {
	is := func(name string, values ...string) bool {
		return slices.Contains(values, strings.ToLower(a.params[name]))
	}
	switch {
	case a.params["sslmode"] != "":
		return strings.ToUpper(a.params["sslmode"])
	case is("usessl", "false", "no"):
		return "DISABLED"
	case is("verifyservercertificate", "true", "yes"):
		return "VERIFY_CA"
	case is("requiressl", "true", "yes"):
		return "REQUIRED"
	}
	return "PREFERRED"
}

func checkMySQLParams(a *address) error {
	switch {
	case len(a.hosts) > 1:
		return refuse.Option(urlOption, "give MySQL one host, such as that of a router")
	case !slices.Contains([]string{"DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"}, mysqlTLSMode(a)):
		return refuse.Option(urlOption, "its sslMode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	case a.params["trustcertificatekeystoreurl"] != "" || a.params["clientcertificatekeystoreurl"] != "":
		return refuse.Option(urlOption, "Java's key stores cannot be read; name PEM files with sslrootcert, sslcert and sslkey")
	}
	return nil
}

func mysqlTLS(a *address, mode string) (*tls.Config, error) {
	host, _, _ := net.SplitHostPort(a.hosts[0])
	config := &tls.Config{ServerName: host, InsecureSkipVerify: mode != "VERIFY_IDENTITY"}
	if path := a.params["sslrootcert"]; path != "" {
		var err error
		if config.RootCAs, err = tlsoptions.Authorities(path); err != nil {
			return nil, fmt.Errorf("sslrootcert: %w", err)
		}
	}
	if path := a.params["sslcert"]; path != "" {
		certificate, err := tls.LoadX509KeyPair(path, cmp.Or(a.params["sslkey"], path))
		if err != nil {
			return nil, fmt.Errorf("sslcert and sslkey: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if mode == "VERIFY_CA" {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			chain := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				chain.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(chain)
			return err
		}
	}
	return config, nil
}

// mysqlSession makes the server refuse what it would otherwise change, whatever its own settings.
// MySQL has no time-out for idle transactions alone, so wait_timeout stands in for one.
const mysqlSession = `SET autocommit = 1, time_zone = '+00:00', wait_timeout = %d, net_write_timeout = 600, sql_mode =
	'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'`

func (mysql) connect(ctx context.Context, to *address) (_ driverConn, err error) {
	config := gomysql.NewConfig()
	config.Net, config.Addr, config.DBName, config.User, config.Passwd = "tcp", to.hosts[0], to.database, to.user, to.password
	config.Timeout, config.ClientFoundRows, config.MaxAllowedPacket, config.Logger = to.connectTimeout, true, 0, &gomysql.NopLogger{}
	if mode := mysqlTLSMode(to); mode != "DISABLED" {
		config.AllowFallbackToPlaintext = mode == "PREFERRED"
		if config.TLS, err = mysqlTLS(to, mode); err != nil {
			return nil, err
		}
	}
	dialer, err := gomysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	raw, err := dialer.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &mysqlConn{raw, map[string]driver.Stmt{}}
	// READ COMMITTED takes no gap locks, by which one job's transaction could hold up another's.
	for _, sql := range []string{"SET NAMES utf8mb4", fmt.Sprintf(mysqlSession, int(sessionPatience.Seconds())), "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"} {
		if _, err := c.run(ctx, statementOf(sql), nil); err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

// mysqlConn prepares every query, since only the binary protocol returns a FLOAT exactly.
type mysqlConn struct {
	raw      driver.Conn
	prepared map[string]driver.Stmt
}

func (c *mysqlConn) close() { _ = c.raw.Close() } // the socket is closed either way

func (c *mysqlConn) prepare(ctx context.Context, sql string) (driver.Stmt, error) {
	const mostPrepared = 64
	if stmt := c.prepared[sql]; stmt != nil {
		return stmt, nil
	}
	if len(c.prepared) == mostPrepared {
		for _, stmt := range c.prepared {
			_ = stmt.Close() // a broken connection shows next
		}
		clear(c.prepared)
	}
	stmt, err := c.raw.(driver.ConnPrepareContext).PrepareContext(ctx, sql)
	if err == nil {
		c.prepared[sql] = stmt
	}
	return stmt, err
}

func (c *mysqlConn) run(ctx context.Context, s statement, take func([][]byte) error) (int64, error) {
	if len(s.args) == 0 && take == nil {
		_, err := c.raw.(driver.ExecerContext).ExecContext(ctx, s.sql, nil)
		return 0, err
	}
	stmt, err := c.prepare(ctx, s.sql)
	if err != nil {
		return 0, err
	}
	args := each(s.args, func(i int, arg any) driver.NamedValue { return driver.NamedValue{Ordinal: i + 1, Value: arg} })
	if take == nil {
		result, err := stmt.(driver.StmtExecContext).ExecContext(ctx, args)
		if err != nil {
			return 0, err
		}
		return result.RowsAffected()
	}
	rows, err := stmt.(driver.StmtQueryContext).QueryContext(ctx, args)
	if err != nil {
		return 0, err
	}
	if err = readRows(rows, take); err != nil {
		c.close() // so as not to read the rest
	}
	return 0, cmp.Or(err, rows.Close())
}

func readRows(rows driver.Rows, take func([][]byte) error) error {
	count := len(rows.Columns())
	values, row, numbers := make([]driver.Value, count), make([][]byte, count), make([][32]byte, count)
	for {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i, value := range values {
			switch value := value.(type) {
			case nil:
				row[i] = nil
			case []byte:
				row[i] = notNil(value)
			case int64:
				row[i] = strconv.AppendInt(numbers[i][:0], value, 10)
			case float32:
				row[i] = strconv.AppendFloat(numbers[i][:0], float64(value), 'g', -1, 32)
			default:
				row[i] = fmt.Append(numbers[i][:0], value)
			}
		}
		if err := take(row); err != nil {
			return err
		}
	}
}

func mysqlCode(err error) uint16 {
	if failure, ok := errors.AsType[*gomysql.MySQLError](err); ok {
		return failure.Number
	}
	return 0
}

// The numbers are those of MySQL's error reference.
func (mysql) explain(err error) error {
	switch mysqlCode(err) {
	case 1045, 1698: // access denied
		return fmt.Errorf("%w; check '%s' and '%s'", err, userOption, passwordOption)
	case 1049: // unknown database
		return fmt.Errorf("%w; create it, or correct '%s'", err, urlOption)
	case 1044, 1142, 1143: // denied on a database, table or column
		return fmt.Errorf("%w; see the grants in docs/connectors/jdbc.md", err)
	case 1040, 1203, 1226, 1461, 1637, // too many connections, statements or transactions
		1021, 1041, 1114, 3675, // disk, memory or table full
		1180, 3032, // a commit failed in the engine, or the server is offline for maintenance
		1053, 1317, 3024, 3169, 4031, // shutting down, interrupted, killed, timed out or idle
		1152, 1158, 1159, 1160, 1161, 1184, // the network
		1205, 1213, 3058, 3101, // a lock wait, a deadlock, or a conflict in a replication group
		1290, 1792, 1836, // read-only, as after a failover
		1412, 1615: // the table changed under a statement
		return connector.Mark(err, connector.ErrTransient)
	}
	if isNetworkError(err) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, gomysql.ErrInvalidConn) {
		return connector.Mark(err, connector.ErrTransient)
	}
	return err
}

func (mysql) refusal(err error) error {
	switch mysqlCode(err) {
	case 1048, 1062, 1586, 1216, 1217, 1451, 1452, 3819, // NULL, duplicate, foreign key or CHECK
		1264, 1265, 1292, 1300, 1365, 1366, 1406, 1416, 1690, 3854, 3988, // out of range, cut, or no such value
		1367, 1411, 1441, 3141, 3156, 3158, // a generated column cannot be computed of it
		3751, 3752, 3903, 3904, 3905, 3906, 3907, // nor can an index on an expression
		3140, 3157, 1118, 1526, 1644: // bad JSON, too long a row, no partition, or a trigger's SIGNAL
		return connector.ErrRejected
	case 1153, 1197, 1206, 3100: // past the packet, the binary log's cache, the lock table or the group's limit
		return connector.ErrTooLarge
	}
	if failure, ok := errors.AsType[*gomysql.MySQLError](err); ok && string(failure.SQLState[:]) == "45000" {
		return connector.ErrRejected // a SIGNAL that sets a number of its own
	}
	// A long value travels apart from its statement, and one past the packet has no number of its own.
	if errors.Is(err, gomysql.ErrPktTooLarge) || mysqlCode(err) == 1105 && strings.Contains(err.Error(), "max_allowed_packet") {
		return connector.ErrTooLarge
	}
	return nil
}

// timedOut is never so, because max_execution_time bounds only queries.
func (mysql) timedOut(error) bool { return false }

func (mysql) lacksTable(err error) bool { return mysqlCode(err) == 1146 }
