package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"strconv"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/gcs"   // gs:// paths
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local" // plain paths
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/textio"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/dataflow" // the values of --runner
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/flink"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/spark"
)

func main() {
	var check checkFn
	runner := flag.String("runner", "prism", "prism (on this machine), flink, spark or dataflow")
	out := flag.String("out", "", "the `folder` for verdicts.jsonl and errors.jsonl")
	flag.StringVar(&check.Bundle, "bundle", "", "a `folder` from vitshield pack, on every worker (default: each downloads the default guard)")
	flag.Func("seed", "make the random draws repeatable (default secret and fresh for each image)", func(text string) (err error) {
		check.Seed, err = strconv.ParseUint(text, 10, 64)
		check.Seeded = true
		return err
	})
	flag.Parse()
	beam.Init() // on a worker, this never returns

	if err := scan(context.Background(), *runner, &check, flag.Args(), *out); err != nil {
		log.Fatal(err)
	}
}

// scan writes a line for each file that the patterns match: its verdict to one output, or why it has none to the other.
func scan(ctx context.Context, runner string, check *checkFn, patterns []string, out string) error {
	if len(patterns) == 0 || out == "" {
		return errors.New("usage: beam [FLAGS] --out FOLDER PATTERN [PATTERN ...]")
	}
	out = strings.TrimSuffix(out, "/")
	// Beam writes no file for an empty output, so an earlier run's would pass for this one's.
	if earlier, err := match(ctx, out+"/*.jsonl"); err != nil {
		return err
	} else if len(earlier) > 0 {
		return fmt.Errorf("%s exists: give --out a new folder", earlier[0])
	}

	pipeline, s := beam.NewPipelineWithRoot()
	paths := beam.ParDo(s, list, beam.CreateList(s, patterns))
	// Without the reshuffle, the worker that listed a pattern would check all its files alone.
	verdicts, failures := beam.ParDo2(s, check, beam.Reshuffle(s, paths))
	textio.Write(s.Scope("verdicts"), out+"/verdicts.jsonl", verdicts)
	textio.Write(s.Scope("errors"), out+"/errors.jsonl", failures)
	_, err := beam.Run(ctx, runner, pipeline)
	return err
}

// list emits a pattern's paths. Unlike fileio.MatchFiles it opens none, so a broken one can't fail the job.
func list(ctx context.Context, pattern string, emit func(string)) error {
	paths, err := match(ctx, pattern)
	if err == nil && len(paths) == 0 {
		return fmt.Errorf("no file matches %s", pattern)
	}
	for _, path := range paths {
		emit(path)
	}
	return err
}

func match(ctx context.Context, pattern string) ([]string, error) {
	files, err := filesystem.New(ctx, pattern)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	return files.List(ctx, pattern)
}
