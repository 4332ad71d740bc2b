package main

import (
	"context"
	"io"
	"sync"
)

// interruptible returns a reader that ends with ctx, even while r blocks. It reads nothing of r until it is first read itself.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	return lazyReader(sync.OnceValue(func() io.Reader {
		out, in := io.Pipe()
		context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
		go func() {
			_, err := io.Copy(in, r)
			in.CloseWithError(err)
		}()
		return out
	}))
}

type lazyReader func() io.Reader

func (l lazyReader) Read(p []byte) (int, error) { return l().Read(p) }
