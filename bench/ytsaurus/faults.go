package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pawl-sql/pawl/internal/yt/drill"
)

func (c *cluster) newLab(ctx context.Context) (*drill.Lab, error) {
	site := c.Site
	c.labs++
	site.Folder += fmt.Sprintf("/lab%d", c.labs)
	return drill.NewLab(ctx, site)
}

func obstacle(ctx context.Context, r *report) error {
	return withCluster(ctx, func(c *cluster) error {
		lab, err := c.newLab(ctx)
		if err != nil {
			return err
		}
		defer lab.Close()
		warning, err := lab.Obstacle(ctx)
		if err == nil && !strings.Contains(warning, "code 11000") {
			err = fmt.Errorf("the job should meet code 11000, and said %q", warning)
		}
		r.say("> `%s`", strings.ReplaceAll(warning, lab.Folder, "//tmp/lab"))
		r.say("Once the balancer was gone the same run went on, and wrote each of the %d rows once.\n\n*%s*", drill.Orders, measuredOn())
		return err
	})
}

func faults(ctx context.Context, r *report) error {
	jobs := []drill.Job{drill.Copy, drill.Join, drill.Count, drill.Together("two tables", drill.Copy, drill.Count)}
	rows := [][]string{append([]string{"Mode", "Fault"}, each(jobs, func(j drill.Job) string { return j.Name })...)}
	return withCluster(ctx, func(c *cluster) error {
		for _, mode := range drill.Deliveries {
			for _, f := range drill.Faults {
				row := []string{"`" + mode + "`", f.Name}
				for _, job := range jobs {
					cell, err := c.suffer(ctx, f, mode, job)
					if err != nil {
						return fmt.Errorf("%s, %s, %s: %w", mode, f.Name, job.Name, err)
					}
					row = append(row, cell)
				}
				rows = append(rows, row)
			}
		}
		r.say("Each cell is rows lost / rows repeated, of %d.", drill.Orders)
		r.table(rows)
		return nil
	})
}

func (c *cluster) suffer(ctx context.Context, f drill.Fault, mode string, job drill.Job) (cell string, err error) {
	lab, err := c.newLab(ctx)
	if err != nil {
		return "", err
	}
	defer lab.Close()
	damage, err := lab.Suffer(ctx, f, mode, job)
	if errors.Is(err, drill.ErrRefused) && job.Name != drill.Copy.Name {
		return "refused", nil
	}
	if cell = fmt.Sprintf("%d / %d", damage.Lost, damage.Repeated); damage != (drill.Damage{}) {
		cell = "**" + cell + "**"
	}
	if err != nil {
		return "", err
	}
	return cell, f.Allows(mode, job, damage)
}
