package hub

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/weights"
)

const (
	configName       = "config.json"
	preprocessorName = "preprocessor_config.json"
	processorName    = "processor_config.json"
)

// optionalNames lists the files that a repository may lack, and that change the model where it has them.
var optionalNames = []string{preprocessorName, processorName, weights.AdapterConfigName}

// complete reports whether the cache holds a checkpoint that can be opened.
func (r *repository) complete() bool {
	switch {
	case r.commit == "":
		return false
	case r.has(weights.AdapterConfigName):
		return r.has(weights.AdapterName)
	case !r.has(configName) || !r.hasPreprocessing():
		return false
	}
	named, err := r.namedWeights()
	if err != nil {
		return false
	}
	if !weights.IsIndex(named) && r.has(cmp.Or(named, weights.FileName)) {
		return true
	}
	shards, err := r.shards(cmp.Or(named, weights.IndexName))
	return err == nil && !slices.ContainsFunc(shards, func(shard string) bool { return !r.has(shard) })
}

func (r *repository) hasPreprocessing() bool {
	return r.has(preprocessorName) || r.has(processorName) || r.fromTimm()
}

// unknown returns the optional files that the cache neither holds nor knows the commit to lack.
func (r *repository) unknown() []string {
	if r.pin != nil || r.fromTimm() {
		return nil
	}
	known := func(file string) bool { return r.has(file) || exists(r.absencePath(file)) }
	return slices.DeleteFunc(append([]string{configName}, optionalNames...), known)
}

// fromTimm reports whether config.json is timm's, which describes the preprocessing itself. timm reads no other settings.
func (r *repository) fromTimm() bool {
	config, _ := os.ReadFile(r.snapshotPath(configName))
	return bytes.Contains(config, []byte(`"pretrained_cfg"`)) && bytes.Contains(config, []byte(`"architecture"`))
}

// namedWeights returns the file or index that config.json names as the weights, or "".
func (r *repository) namedWeights() (string, error) {
	return jsonfile.Open(os.DirFS(r.snapshotPath("")), configName, readText(weights.NamedBy))
}

func (r *repository) shards(index string) ([]string, error) {
	shardOf, err := jsonfile.OpenPath(r.snapshotPath(index), weights.ReadIndex)
	return slices.Compact(slices.Sorted(maps.Values(shardOf))), err
}

const maxConfigBytes = 32 << 20

func readText[T any](parse func(text []byte) (T, error)) func(io.Reader) (T, error) {
	return func(r io.Reader) (value T, _ error) {
		text, err := jsonfile.Text(r, maxConfigBytes)
		if err != nil {
			return value, err
		}
		return parse(text)
	}
}
