// Package weights reads and writes safetensors checkpoints, a few rows at a time, as float32.
//
// A header may take up to 100,000,000 bytes, as in the reference implementation, and a tensor may have
// up to 2^30 elements. Anything larger is refused before memory is set aside for it.
package weights

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/internal/jsonfile"
)

// The names under which a checkpoint folder holds its weights.
const (
	FileName  = "model.safetensors"
	IndexName = "model.safetensors.index.json"

	// A LoRA adapter that peft saved has these two files.
	AdapterName       = "adapter_model.safetensors"
	AdapterConfigName = "adapter_config.json"
)

// ErrMissing means that a folder lacks its weights. It is an fs.ErrNotExist.
var ErrMissing = fmt.Errorf("%w", fs.ErrNotExist)

// Checkpoint is an open set of named tensors. It is safe for concurrent use.
type Checkpoint struct {
	tensors  map[string]*stored
	metadata map[string]string
	files    []io.Closer
}

// Open opens model.safetensors in fsys or, failing that, the shards that model.safetensors.index.json lists.
//
// Only the headers are read. Where fsys offers no random access, as in a zip archive, each file is first
// copied to a temporary one.
func Open(fsys fs.FS) (*Checkpoint, error) {
	if _, err := fs.Stat(fsys, FileName); !errors.Is(err, fs.ErrNotExist) {
		return OpenFile(fsys, FileName)
	}
	if _, err := fs.Stat(fsys, IndexName); errors.Is(err, fs.ErrNotExist) {
		return nil, noWeights(fsys, FileName)
	}
	return openShards(fsys, IndexName)
}

// OpenNamed is Open for a safetensors file or an index of another name, unless that is empty.
func OpenNamed(fsys fs.FS, name string) (*Checkpoint, error) {
	if name == "" {
		return Open(fsys)
	}
	if _, err := fs.Stat(fsys, name); errors.Is(err, fs.ErrNotExist) {
		return nil, noWeights(fsys, name)
	}
	if IsIndex(name) {
		return openShards(fsys, name)
	}
	return OpenFile(fsys, name)
}

// NamedBy returns the file or index that the text of a config.json names as its weights, or "" if it names none.
func NamedBy(config []byte) (string, error) {
	var c struct {
		Name string `json:"transformers_weights"`
	}
	if err := jsonfile.Unmarshal(config, &c); err != nil {
		return "", err
	}
	if c.Name != "" && !isShard(strings.TrimSuffix(c.Name, ".index.json")) {
		return "", fmt.Errorf("transformers_weights %q is not a safetensors file in the checkpoint's own folder", c.Name)
	}
	return c.Name, nil
}

// IsIndex reports whether a name is that of an index of shards.
func IsIndex(name string) bool { return strings.HasSuffix(name, ".safetensors.index.json") }

func isShard(name string) bool {
	return !strings.ContainsAny(name, "/\\:\x00") && strings.HasSuffix(name, ".safetensors")
}

func openShards(fsys fs.FS, indexName string) (*Checkpoint, error) {
	index, err := fsys.Open(indexName)
	if err != nil {
		return nil, err
	}
	defer func() { _ = index.Close() }()
	shardOf, err := ReadIndex(index)
	if err != nil {
		return nil, err
	}
	return open(fsys, slices.Compact(slices.Sorted(maps.Values(shardOf))), shardOf)
}

// OpenFile opens one safetensors file of any name.
func OpenFile(fsys fs.FS, name string) (*Checkpoint, error) {
	return open(fsys, []string{name}, nil)
}

// ReadIndex reads a model.safetensors.index.json, and returns the name of the shard that holds each tensor.
// Every shard's name is that of a file beside the index.
func ReadIndex(r io.Reader) (map[string]string, error) {
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	text, err := jsonfile.Text(r, maxHeaderBytes)
	if err == nil {
		err = jsonfile.Unmarshal(text, &index)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: not a valid index: %w", IndexName, err)
	}
	if len(index.WeightMap) == 0 {
		return nil, fmt.Errorf("%s: its weight_map lists no tensors", IndexName)
	}
	for _, shard := range index.WeightMap {
		if !isShard(shard) {
			return nil, fmt.Errorf("%s: shard %q is not a safetensors file in the checkpoint's own folder", IndexName, shard)
		}
	}
	return index.WeightMap, nil
}

func open(fsys fs.FS, files []string, shardOf map[string]string) (_ *Checkpoint, err error) {
	c := &Checkpoint{tensors: map[string]*stored{}, metadata: map[string]string{}}
	defer func() {
		if err != nil {
			_ = c.Close()
		}
	}()
	for _, name := range files {
		file, err := fsys.Open(name)
		if err != nil {
			return nil, err
		}
		c.files = append(c.files, file)
		if err := c.add(name, file); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	for name, shard := range shardOf {
		if t := c.tensors[name]; t == nil || t.fileName != shard {
			return nil, fmt.Errorf("%s: it lacks tensor %q, which %s places there", shard, name, IndexName)
		}
	}
	return c, attachScales(c.tensors)
}

// add takes in the tensors of one file.
func (c *Checkpoint) add(fileName string, file fs.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	h, err := readHeader(file, info.Size())
	if err != nil {
		return err
	}
	data, ok := file.(io.ReaderAt)
	if !ok {
		copied, err := spool(file, info.Size()-h.dataStart)
		if err != nil {
			return err
		}
		c.files = append(c.files, copied)
		data, h.dataStart = copied, 0
	}
	for name, e := range h.entries {
		if other := c.tensors[name]; other != nil {
			return fmt.Errorf("tensor %q is also in %s", name, other.fileName)
		}
		c.tensors[name] = &stored{entry: e, fileName: fileName, data: data, start: h.dataStart + e.Offsets[0]}
	}
	maps.Copy(c.metadata, h.metadata)
	return nil
}

// noWeights says what a folder without weights holds in their place.
func noWeights(fsys fs.FS, wanted string) error {
	hint := ""
	entries, _ := fs.ReadDir(fsys, ".")
	for _, e := range entries {
		switch name := e.Name(); {
		case name == wanted:
			return fmt.Errorf("%s is a link to a missing file: %w", wanted, ErrMissing)
		case isShard(name) && name != AdapterName && wanted == FileName:
			hint = fmt.Sprintf("; if %s holds all the weights, rename it", name)
		case hint == "" && pickleName.MatchString(name):
			hint = fmt.Sprintf("; %s is a PyTorch pickle, which only Python can load: save the model again with save_pretrained or safetensors.torch.save_model", name)
		}
	}
	return fmt.Errorf("%s: %w%s", wanted, ErrMissing, hint)
}

var pickleName = regexp.MustCompile(`^pytorch_model|^adapter_model\.bin$|\.pth?$`)

// Names lists the tensors in sorted order. The scales of 8-bit tensors are not among them.
func (c *Checkpoint) Names() []string { return slices.Sorted(maps.Keys(c.tensors)) }

// Shape returns a tensor's dimensions, and whether the checkpoint has it.
func (c *Checkpoint) Shape(name string) ([]int, bool) {
	t, ok := c.tensors[name]
	if !ok {
		return nil, false
	}
	return slices.Clone(t.Shape), true
}

// Metadata returns the free text stored with the tensors.
func (c *Checkpoint) Metadata() map[string]string { return maps.Clone(c.metadata) }

// Read fills dst with a tensor's elements from offset on, counted in row-major order.
//
// It converts from F32, BF16, F16 and F64, and from I8 where a companion F32 tensor NAME.scale holds
// a factor for each row. Tensors of other types may be present, and fail only here.
func (c *Checkpoint) Read(name string, offset int, dst []float32) error {
	t, ok := c.tensors[name]
	if !ok {
		return fmt.Errorf("the checkpoint has no tensor %q", name)
	}
	if err := t.read(offset, dst); err != nil {
		return fmt.Errorf("%s: tensor %q: %w", t.fileName, name, err)
	}
	return nil
}

// Close releases the checkpoint's files.
func (c *Checkpoint) Close() error {
	var err error
	for _, file := range c.files {
		err = errors.Join(err, file.Close())
	}
	c.files = nil
	return err
}
