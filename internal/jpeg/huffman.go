package jpeg

import (
	"encoding/binary"
	"encoding/hex"
	"sync"
)

// A code is a Huffman code as the file defines it.
type code struct {
	isAC    bool
	counts  [16]byte // of words, by length
	symbols []byte

	once  sync.Once
	table *table
}

// readCodes reads a segment of Huffman tables into their slots.
func readCodes(slots *[2][4]*code, body []byte) error {
	for len(body) > 16 {
		class, slot := body[0]>>4, body[0]&15
		c := &code{isAC: class == 1, counts: [16]byte(body[1:])}
		symbols, share := 0, 0
		for i, count := range c.counts {
			symbols += int(count)
			share += int(count) << (15 - i)
		}
		body = body[17:]
		if class > 1 || slot > 3 || symbols > min(256, len(body)) || share > 1<<16 {
			return damaged("a Huffman table is malformed")
		}
		c.symbols, body = body[:symbols], body[symbols:]
		slots[class][slot] = c
	}
	return nil
}

// standardCodes returns the tables of the standard's annex K, which webcams use without writing them.
var standardCodes = sync.OnceValue(func() (slots [2][4]*code) {
	segment, _ := hex.DecodeString("0000010501010101010100000000000000000102030405060708090a0b" +
		"0100030101010101010101010000000000000102030405060708090a0b" +
		"100002010303020403050504040000017d01020300041105122131410613516107227114328191a1082342b1c11552d1f0243362" +
		"7282090a161718191a25262728292a3435363738393a434445464748494a535455565758595a636465666768696a737475767778" +
		"797a838485868788898a92939495969798999aa2a3a4a5a6a7a8a9aab2b3b4b5b6b7b8b9bac2c3c4c5c6c7c8c9cad2d3d4d5d6d7" +
		"d8d9dae1e2e3e4e5e6e7e8e9eaf1f2f3f4f5f6f7f8f9fa1100020102040403040705040400010277000102031104052131061241" +
		"510761711322328108144291a1b1c109233352f0156272d10a162434e125f11718191a262728292a35363738393a434445464748" +
		"494a535455565758595a636465666768696a737475767778797a82838485868788898a92939495969798999aa2a3a4a5a6a7a8a9" +
		"aab2b3b4b5b6b7b8b9bac2c3c4c5c6c7c8c9cad2d3d4d5d6d7d8d9dae2e3e4e5e6e7e8e9eaf2f3f4f5f6f7f8f9fa")
	_ = readCodes(&slots, segment) // a test decodes a file with them
	return slots
})

// A word says all that a code word and the first bit after it do:
//
//	bits 0-7:   the length of the word and of the number that follows it
//	bits 8-15:  the zeros to skip, or endOfBlock, or noWord
//	bits 16-31: what turns all those bits into the number
//
// The number is a coefficient; after endOfBlock it is how many blocks end.
type word uint32

const endOfBlock, noWord = 64, 128

func (w word) length() uint { return uint(w) & 63 }
func (w word) zeros() uint  { return uint(w>>8) & 255 }

// number takes the coded bits from the word's start.
func (w word) number(bits uint64) int16 { return int16(bits>>(-uint(w)&63)) + int16(w>>16) }

// wordFor describes the code word of a symbol, given the bit after it.
func (c *code) wordFor(symbol byte, bits, length, nextBit int) word {
	zeros, size := int(symbol>>4), int(symbol&15)
	least := 0
	switch {
	case !c.isAC && zeros > 0:
		zeros = noWord
	case c.isAC && size == 0 && zeros < 15:
		size, least = zeros, 1<<zeros
		zeros = endOfBlock
	case nextBit == 0:
		least = 1 - 1<<size
	}
	return word(length+size) | word(zeros)<<8 | word(least-bits<<size)<<16
}

// A table finds a word by its first shortBits bits, or if it is too long for that, by longBits. Both include the bit
// after the word.
type table struct {
	short     [1 << shortBits]word // zero for a longer word
	long      []word
	firstLong uint64 // the bits of long[0]: codes count upwards, from the short words to the long ones
}

const (
	shortBits, longBits = 11, 17
	mostTableBytes      = 4 * (1<<shortBits + 256<<(longBits-shortBits))
)

func (c *code) decoder() *table {
	c.once.Do(func() {
		t := new(table)
		bits, symbols := 0, c.symbols
		for length := 1; length <= 16; length++ {
			bits *= 2
			if length == shortBits {
				t.firstLong = uint64(bits) << (longBits - length)
			}
			for _, symbol := range symbols[:c.counts[length-1]] {
				t.add(c.wordFor(symbol, bits, length, 0), 2*bits, length+1)
				t.add(c.wordFor(symbol, bits, length, 1), 2*bits+1, length+1)
				bits++
			}
			symbols = symbols[c.counts[length-1]:]
		}
		c.table = t
	})
	return c.table
}

// add enters a word for everything that starts with these bits. Words must come in order.
func (t *table) add(w word, bits, length int) {
	if length > shortBits {
		for range 1 << (longBits - length) {
			t.long = append(t.long, w)
		}
		return
	}
	entries := t.short[bits<<(shortBits-length):][:1<<(shortBits-length)]
	for i := range entries {
		entries[i] = w
	}
}

// find returns the word that bits start with.
func (t *table) find(bits uint64) word {
	if w := t.short[bits>>(64-shortBits)]; w != 0 {
		return w
	}
	if i := bits>>(64-longBits) - t.firstLong; i < uint64(len(t.long)) {
		return t.long[i]
	}
	return noWord<<8 | 1
}

// Padding is the spare capacity that saves Decode a copy of the file.
const Padding = 256 + 8

// A window is the coded bytes from a block's start. No block takes more than 64 times 31 bits, so reading one needs no
// checks of bounds.
type window [Padding]byte

// from returns at least 57 bits from a position on, in the high bits.
func (w *window) from(position uint) uint64 {
	return binary.BigEndian.Uint64(w[uint(uint8(position>>3)):]) << (position & 7)
}

// take returns n bits from a position on, where n is at most 63.
func (w *window) take(position, n uint) uint64 {
	bits := w.from(position)
	if n > 56 {
		bits |= w.from(position+56) >> 56
	}
	return bits >> 1 >> ((63 - n) & 63)
}
