package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	// On the page, a comment above each table names its groups.
	markedTable = regexp.MustCompile(`(?m)^<!-- bench: (.*) -->\n\n(?:\|.*\n)*`)
	missedCount = regexp.MustCompile(`\d+ of the \d+ targets`)
)

// refreshPage rewrites the tables of performance.md whose groups were all
// measured, its count of missed targets, and the plot.
func refreshPage(docs string, results map[string]findings) error {
	name := filepath.Join(docs, "performance.md")
	old, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	written := map[string]bool{}
	page := markedTable.ReplaceAllStringFunc(string(old), func(table string) string {
		names := markedTable.FindStringSubmatch(table)[1]
		var rows []row
		for group := range strings.FieldsSeq(names) {
			if _, measured := results[group]; !measured {
				return table
			}
			rows = append(rows, results[group].rows...)
		}
		for group := range strings.FieldsSeq(names) {
			written[group] = true
		}
		return "<!-- bench: " + names + " -->\n\n" + markdownTable(rows)
	})
	var columns []column
	for group, found := range results {
		if !written[group] {
			return fmt.Errorf("%s is left as it is: no table there has %s and only groups that were measured", name, group)
		}
		columns = append(columns, found.columns...)
	}
	if len(columns) > 1 {
		if err := os.WriteFile(filepath.Join(docs, "decision.svg"), []byte(drawPlot(columns)), 0o644); err != nil {
			return err
		}
	}
	missed := strings.Count(page, "| "+missedInMarkdown+" |\n")
	page = missedCount.ReplaceAllString(page, fmt.Sprintf("%d of the %d targets", missed, missed+strings.Count(page, "| met |\n")))
	return os.WriteFile(name, []byte(page), 0o644)
}
