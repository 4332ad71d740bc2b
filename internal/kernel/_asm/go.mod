module github.com/vitshield/vitshield/internal/kernel/_asm

go 1.26.0
