package display

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/lists"
)

// A GroupedRow is a line of [GroupedJobs]. It shows Job, or the heading of Batch if Job is empty.
type GroupedRow struct {
	Text  string
	Job   job.ID
	Batch job.BatchID
}

// GroupByBatch reorders jobs, given newest first, so that each batch's jobs stand together in the place of its
// newest job. Within a batch they follow the order of its file, with parents first.
func GroupByBatch(jobs []api.Job) []api.Job {
	batches := map[job.BatchID][]api.Job{}
	for _, j := range slices.Backward(jobs) {
		if j.Batch != nil {
			batches[*j.Batch] = append(batches[*j.Batch], j)
		}
	}
	grouped := make([]api.Job, 0, len(jobs))
	for _, j := range jobs {
		if j.Batch == nil {
			grouped = append(grouped, j)
			continue
		}
		tasks := batches[*j.Batch]
		delete(batches, *j.Batch)
		id, parents := func(j api.Job) job.ID { return j.ID }, func(j api.Job) []job.ID { return j.DependsOn }
		grouped = append(grouped, lists.ParentsFirst(tasks, tasks, id, parents)...)
	}
	return grouped
}

// GroupedJobs is [Jobs] for what [GroupByBatch] returns. A batch has a heading, and its tasks go by their own ids.
func GroupedJobs(width int, jobs []api.Job) (header string, rows []GroupedRow) {
	const branch, lastBranch = "├ ", "└ "
	together := func(a, b int) bool {
		return a >= 0 && b < len(jobs) && jobs[a].Batch != nil && jobs[b].Batch != nil && *jobs[a].Batch == *jobs[b].Batch
	}
	table := jobTable(width, jobs, func(i int) string {
		if jobs[i].Batch == nil {
			return string(jobs[i].ID)
		}
		twig := lastBranch
		if together(i, i+1) {
			twig = branch
		}
		// A long id must leave room for the state.
		return Faint.Render(twig) + Fit(max(len(jobs[i].ID), width/4), Plain(*jobs[i].TaskID))
	})
	for i, j := range jobs {
		row := GroupedRow{Text: table[i+1], Job: j.ID}
		if j.Batch != nil {
			row.Batch = *j.Batch
		}
		if j.Batch != nil && !together(i-1, i) {
			end := i + 1
			for together(i, end) {
				end++
			}
			rows = append(rows, GroupedRow{Text: groupHeading(width, jobs[i:end]), Batch: row.Batch})
		}
		rows = append(rows, row)
	}
	return table[0], rows
}

// groupHeading counts a batch's jobs by state, and gives their cost. A superseded job adds only to the cost.
// If the line is too long, the counts are cut.
func groupHeading(width int, jobs []api.Job) string {
	var usd *float64
	states := map[job.State]int{}
	var limited int
	for _, j := range jobs {
		if j.Usage.CostUSD != nil {
			if usd == nil {
				usd = new(float64)
			}
			*usd += *j.Usage.CostUSD
		}
		if waitsOutLimit(j) {
			limited++
		} else if j.SupersededBy == nil {
			states[j.State]++
		}
	}
	var counts []string
	if limited > 0 {
		counts = append(counts, Caution.Render(fmt.Sprint(limited, " ", job.RateLimited)))
	}
	for _, state := range job.States() {
		if n := states[state]; n > 0 {
			counts = append(counts, StateStyle(state).Render(fmt.Sprint(n, " ", state)))
		}
	}
	name, price := Strong.Render(string(*jobs[0].Batch))+"  ", " · "+cost(usd, "cost unknown")
	return name + Fit(max(1, width-ansi.StringWidth(name+price)), strings.Join(counts, ", ")) + price
}
