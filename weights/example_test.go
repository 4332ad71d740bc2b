package weights_test

import (
	"bytes"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/vitshield/vitshield/weights"
)

func Example() {
	matrix := []float32{1, 2, 3, 4, 5, 6}
	var file bytes.Buffer
	err := weights.Write(&file, []weights.Tensor{{
		Name: "head.weight", Shape: []int{2, 3}, DType: weights.BF16,
		Read: func(offset int, dst []float32) error {
			copy(dst, matrix[offset:])
			return nil
		},
	}}, nil)
	if err != nil {
		log.Fatal(err)
	}

	// os.DirFS and embed.FS serve as well.
	checkpoint, err := weights.Open(fstest.MapFS{weights.FileName: {Data: file.Bytes()}})
	if err != nil {
		log.Fatal(err)
	}
	defer checkpoint.Close()
	secondRow := make([]float32, 3)
	if err := checkpoint.Read("head.weight", 3, secondRow); err != nil {
		log.Fatal(err)
	}
	fmt.Println(checkpoint.Names(), secondRow)
	// Output: [head.weight] [4 5 6]
}
