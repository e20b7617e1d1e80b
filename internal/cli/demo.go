package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl-sql/pawl/internal/verify"
)

const demoOrders = 1_000_000

const demoTables = `
CREATE TABLE orders (order_id BIGINT, customer_id BIGINT, total DECIMAL(10, 2), seen_at AS PROCTIME());
CREATE TABLE customers (id BIGINT, country STRING, PRIMARY KEY (id) NOT ENFORCED);
CREATE TABLE enriched (order_id BIGINT, total DECIMAL(10, 2), country STRING);

CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000000',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '%d');
INSERT INTO customers SELECT n, ARRAY['DE', 'KZ', 'US', 'BR', 'JP'][CAST(n %% 5 + 1 AS INT)] FROM numbers WHERE n < 1000;
INSERT INTO orders SELECT n, n * 7 %% 1000, CAST(n %% 50000 * 0.01 AS DECIMAL(10, 2)) FROM numbers;
`

const demoQuery = `INSERT INTO enriched
SELECT o.order_id, o.total, c.country
FROM orders AS o
LEFT JOIN customers FOR SYSTEM_TIME AS OF o.seen_at AS c ON o.customer_id = c.id;
`

// demoJob is the query, beside an alarm that prints a line while the middle order's batch is open.
const demoJob = `
SET 'pawl.batch.max-rows' = '50000';
CREATE TABLE alarm (order_id BIGINT) WITH ('connector' = 'print');
EXECUTE STATEMENT SET BEGIN
%s
INSERT INTO alarm SELECT order_id FROM orders WHERE order_id = %d;
END;
`

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Enrich a million orders, kill the job midway, resume it, and count the rows",
		Example: "  pawl demo",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			ctx, stop := untilSignal()
			defer stop()
			self, err := os.Executable()
			if err != nil {
				return err
			}
			folder, err := os.MkdirTemp("", "pawl-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(folder)
			return demo{ctx, self, filepath.Join(folder, "store")}.run()
		},
	}
}

// demo runs each step as a process of its own, as a user would.
type demo struct {
	ctx         context.Context
	pawl, store string
}

func (d demo) run() error {
	fmt.Printf("1. Load %d orders and their customers into a temporary embedded store.\n", demoOrders)
	if err := d.command(fmt.Sprintf(demoTables, demoOrders-1)).Run(); err != nil {
		return fmt.Errorf("load the tables: %w", err)
	}
	job := fmt.Sprintf(demoJob, demoQuery, demoOrders/2)
	fmt.Printf("\n2. Run this job, and kill -9 it in the middle of a batch.\n\n   %s\n", strings.ReplaceAll(demoQuery, "\n", "\n   "))
	if err := d.killMidway(job); err != nil {
		return err
	}
	lost, _, err := d.count()
	if err != nil {
		return err
	}
	fmt.Printf("Killed with %d orders committed.\n\n3. Run it again.\n", demoOrders-lost)
	if err := d.command(job).Run(); err != nil {
		return fmt.Errorf("resume the job: %w", err)
	}
	lost, repeated, err := d.count()
	if err != nil {
		return err
	}
	fmt.Printf("\n%d orders: %d lost, %d repeated\n", demoOrders, lost, repeated)
	if lost+repeated > 0 {
		return errors.New("the output is not exactly once; please report this")
	}
	return nil
}

func (d demo) command(script string) *exec.Cmd {
	command := exec.CommandContext(d.ctx, d.pawl, "sql", "--store", d.store, "--until-drained", "--format", "csv", "-e", script)
	command.Stderr = os.Stderr
	return command
}

func (d demo) killMidway(job string) error {
	run, err := verify.Start([]string{d.pawl}, job, nil, "--store", d.store, "--until-drained")
	if err != nil {
		return err
	}
	err = run.AwaitNumber(d.ctx, 0)
	return cmp.Or(err, run.Kill())
}

func (d demo) count() (lost, repeated int64, err error) {
	rows, err := d.command("SELECT order_id FROM enriched WHERE country IS NOT NULL").Output()
	if err == nil {
		lost, repeated, err = verify.Tally(rows, demoOrders)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("read the output: %w", err)
	}
	return lost, repeated, nil
}
