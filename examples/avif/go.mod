module github.com/vitshield/vitshield/examples/avif

go 1.26.0

require (
	github.com/gen2brain/avif v0.4.4
	github.com/vitshield/vitshield v0.0.0
)

require (
	github.com/ebitengine/purego v0.8.3 // indirect
	github.com/gofrs/flock v0.13.2 // indirect
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/tetratelabs/wazero v1.9.0 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/image v0.48.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	golang.org/x/tools v0.52.0 // indirect
	gonum.org/v1/gonum v0.17.0 // indirect
)

replace github.com/vitshield/vitshield => ../..
