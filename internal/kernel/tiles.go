package kernel

// An AMX tile has up to 16 rows of 16 words.
const tileSide = 16

// A tileSummer multiplies two tiles of rows by two of columns, over a whole number of tiles of words: see _asm/amx.go.
type tileSummer func(config []int8, sums, a, w Matrix, lower, right, ahead int)

// tileConfigs holds, by the rows in a tile, what LDTILECFG reads: four tiles of sums, two of activations and two of weights.
var tileConfigs = func() (configs [tileSide + 1][64]int8) {
	const palette, widths, heights = 0, 16, 48
	for rows := range configs {
		config := &configs[rows]
		config[palette] = 1
		for tile := range 8 {
			config[widths+2*tile], config[heights+tile] = tileSide*wordBytes, int8(rows)
		}
		config[heights+6], config[heights+7] = tileSide, tileSide
	}
	return configs
}()

// sumTiles does as much of the job's inner dimension as fills whole tiles. It leaves the rest, and the sums so far, for a kernel.
func (s *Scratch) sumTiles(sum tileSummer) {
	job := &s.job
	a, w, words := job.a, job.w, job.a.Cols&^(tileSide-1)
	sums := matrixIn(&s.partial, roundUp(a.Rows, TileRows), Panel)
	job.partial = sums
	if words == 0 {
		clear(sums.Data)
		return
	}
	const prefetchWords = 5 // for each word of the inner dimension
	ahead := w.Rows * w.Stride
	for row := 0; row < a.Rows; row += 2 * tileSide {
		// The two tiles share the rows evenly. Where they overlap, or coincide, both store the same sums.
		rows := min(2*tileSide, a.Rows-row)
		height := ceilDiv(rows, 2)
		for col := 0; col < w.Cols; col += 2 * tileSide {
			end := min(col+2*tileSide, w.Cols)
			sum(tileConfigs[height][:], sums.Slice(row, row+rows, col, end), a.Slice(row, row+rows, 0, words), w.Slice(0, words, col, end),
				rows-height, end-col-tileSide, ahead)
			ahead += prefetchWords * words
		}
	}
	job.a, job.w = a.Slice(0, a.Rows, words, a.Cols), w.Slice(words, w.Rows, 0, w.Cols)
}
