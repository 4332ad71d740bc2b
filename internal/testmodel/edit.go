package testmodel

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"testing/fstest"

	"github.com/vitshield/vitshield/weights"
)

// Editable is a copy of a fixture, for a test to spoil. Its methods return it.
type Editable struct{ fstest.MapFS }

// Edit copies a fixture.
func Edit(name string) Editable {
	e, fixture := Editable{fstest.MapFS{}}, Fixture(name)
	for _, entry := range must(fs.ReadDir(fixture, ".")) {
		e.Write(entry.Name(), must(fs.ReadFile(fixture, entry.Name())))
	}
	return e
}

// Write replaces a file, or removes it if data is nil.
func (e Editable) Write(file string, data []byte) Editable {
	if e.MapFS[file] = (&fstest.MapFile{Data: data}); data == nil {
		delete(e.MapFS, file)
	}
	return e
}

// Set merges a JSON object into a JSON file, and objects within it likewise.
func (e Editable) Set(file, changes string) Editable {
	var content, changed map[string]any
	must(0, json.Unmarshal(e.MapFS[file].Data, &content))
	must(0, json.Unmarshal([]byte(changes), &changed))
	for key, value := range changed {
		old, wasObject := content[key].(map[string]any)
		if inner, ok := value.(map[string]any); ok && wasObject {
			maps.Copy(old, inner)
		} else {
			content[key] = value
		}
	}
	return e.Write(file, must(json.Marshal(content)))
}

// Rename gives each tensor a new name, and drops those whose new name is empty.
func (e Editable) Rename(rename func(name string) string) Editable {
	file := must(weights.Open(e))
	defer file.Close()
	var tensors []weights.Tensor
	for _, name := range file.Names() {
		shape, _ := file.Shape(name)
		if to := rename(name); to != "" {
			read := func(offset int, dst []float32) error { return file.Read(name, offset, dst) }
			tensors = append(tensors, weights.Tensor{Name: to, Shape: shape, Read: read})
		}
	}
	var out bytes.Buffer
	must(0, weights.Write(&out, tensors, nil))
	return e.Write(weights.FileName, out.Bytes())
}
