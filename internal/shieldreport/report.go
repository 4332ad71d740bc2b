// Package shieldreport writes NeuroShield's analyses and sweeps as CSV files and plots.
package shieldreport

import (
	"encoding/csv"
	"fmt"
	"io"
	"path/filepath"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/plot"
)

// A table is the rows of a CSV file.
type table [][]string

func (t *table) add(values ...any) {
	row := make([]string, len(values))
	for i, v := range values {
		if row[i] = fmt.Sprint(v); v == nil {
			row[i] = ""
		} else if number, ok := v.(float64); ok {
			row[i] = fmt.Sprintf("%.6g", number)
		}
	}
	*t = append(*t, row)
}

func (t table) save(dir, name string) error {
	return atomicfile.Write(filepath.Join(dir, name+".csv"), func(w io.Writer) error { return csv.NewWriter(w).WriteAll(t) })
}

func saveFigure(dir, name string, f plot.Figure) error {
	return atomicfile.Write(filepath.Join(dir, name+".png"), f.PNG)
}
