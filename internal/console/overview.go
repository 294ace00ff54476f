package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
)

var overviewRoutes = []route{{method: http.MethodGet, path: "", answer: showOverview}}

type overviewPage struct {
	manage.Overview
	Admin bool
	Plots plots
	Worst subscriptionTable
}

func showOverview(ctx context.Context, c call) error {
	overview, err := c.caller.Overview(ctx)
	if err != nil {
		return err
	}
	return render(c, page{Template: "overview", Title: "Overview", Section: "/"}, overviewPage{
		Overview: overview, Admin: c.key.IsAdmin(), Plots: plotsOf(overview.Activity),
		Worst: subscriptionTable{Rows: overview.Attention, Owners: c.key.IsAdmin()},
	})
}

// partitionRanges writes 0, 1, 2, 5 as "0–2, 5".
func partitionRanges(partitions []int32) string {
	var ranges []string
	for rest := slices.Sorted(slices.Values(partitions)); len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[n-1]+1 {
			n++
		}
		if n == 1 {
			ranges = append(ranges, strconv.Itoa(int(rest[0])))
		} else {
			ranges = append(ranges, fmt.Sprintf("%d–%d", rest[0], rest[n-1]))
		}
		rest = rest[n:]
	}
	return strings.Join(ranges, ", ")
}
