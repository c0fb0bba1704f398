package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/sluice-llm/sluice/internal/client"
)

// follow shows a batch's progress until it ends. It returns the last state that it saw.
func (b *batchRun) follow(batch client.Batch) (client.Batch, error) {
	var bar *progressbar.ProgressBar
	// The bar leaves out what was done before this run, which would inflate its rate.
	before := batch.Counts.Completed + batch.Counts.Failed
	err := b.pollUntil(func() (bool, error) {
		latest, err := b.sluice.Batch(b.ctx, batch.ID)
		if err != nil {
			return false, err
		}
		batch = latest
		done := batch.Counts.Completed + batch.Counts.Failed
		if bar == nil && batch.Counts.Total > done && !batch.Status.Ended() {
			bar = b.newBar(int64(batch.Counts.Total-before), "Running", progressbar.OptionShowIts(), progressbar.OptionSetItsString("lines"))
		}
		if bar != nil {
			_ = bar.Set(done - before) // A bar that cannot be drawn is no reason to stop.
		}
		return batch.Status.Ended(), nil
	})
	if bar != nil {
		b.endBar(bar)
	}
	return batch, err
}

func (b *batchRun) uploadBar(size int64) *progressbar.ProgressBar {
	return b.newBar(size, "Uploading", progressbar.OptionShowBytes(true), progressbar.OptionShowTotalBytes(true))
}

func (b *batchRun) newBar(total int64, title string, options ...progressbar.Option) *progressbar.ProgressBar {
	to, redraw := b.log, 100*time.Millisecond
	if b.json {
		to = io.Discard
	} else if !isTerminal(to) {
		redraw = 10 * time.Second
	}
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetWriter(to), progressbar.OptionThrottle(redraw), progressbar.OptionSetDescription(title),
		progressbar.OptionSetWidth(20), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(true),
	)...)
}

func (b *batchRun) endBar(bar *progressbar.ProgressBar) {
	if !b.json && bar.IsStarted() {
		fmt.Fprintln(b.log)
	}
}
