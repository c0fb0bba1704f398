package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/client"
)

// fingerprintKey is the metadata by which a later run finds its batch.
const fingerprintKey = "sluice_fingerprint"

type batchRun struct {
	*invocation
	labels                  client.Labels
	resultsPath, errorsPath string
	anew, cancel            bool
}

func batchCommand() *cobra.Command {
	var b batchRun
	cmd := &cobra.Command{
		Use:   "batch FILE",
		Short: "Run a file of requests and save the results",
		Long: "Run a file in OpenAI's batch format, one request on each line, and save the results.\n" +
			"The batch goes on if this command is interrupted. Run it again to pick the batch up.",
		Example: "  sluice batch prompts.jsonl --feature evaluation",
		Args:    cobra.ExactArgs(1),
		RunE: run(func(v *invocation) error {
			b.invocation = v
			return b.run(v.args[0])
		}),
	}
	flags := cmd.Flags()
	labelFlags(flags, &b.labels)
	flags.StringVarP(&b.resultsPath, "output", "o", "", "the file for the answers (default NAME.results.jsonl, beside FILE)")
	flags.StringVar(&b.errorsPath, "errors", "", "the file for the lines that failed (default NAME.errors.jsonl, beside the answers)")
	flags.BoolVar(&b.anew, "new", false, "start a new batch even if this file has run before")
	flags.BoolVar(&b.cancel, "cancel", false, "cancel this file's batch, and save what it has finished")
	cmd.MarkFlagsMutuallyExclusive("new", "cancel")
	return cmd
}

func (b *batchRun) run(path string) error {
	file, err := openBatchFile(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := b.choosePaths(path); err != nil {
		return err
	}
	batch, err := b.findOrStart(file)
	if err != nil {
		return err
	}
	batch, err = b.follow(batch)
	if err != nil {
		b.remark("Batch %s goes on in Sluice. Run this command again to pick it up.", batch.ID)
		return err
	}
	if batch.Status == api.BatchFailed {
		return b.reportFaults(path, batch)
	}
	if err := errors.Join(b.save(batch.OutputFileID, b.resultsPath), b.save(batch.ErrorFileID, b.errorsPath)); err != nil {
		return err
	}
	return b.report(batch)
}

func (b *batchRun) choosePaths(input string) error {
	stem := func(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }
	b.errorsPath = cmp.Or(b.errorsPath, stem(cmp.Or(b.resultsPath, input))+".errors.jsonl")
	b.resultsPath = cmp.Or(b.resultsPath, stem(input)+".results.jsonl")
	if sameFile(input, b.resultsPath) || sameFile(input, b.errorsPath) || sameFile(b.resultsPath, b.errorsPath) {
		return errors.New("FILE, --output and --errors must be three different files")
	}
	for _, path := range []string{b.resultsPath, b.errorsPath} {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s must be a regular file, not a folder or a device", path)
		}
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("the folder for %s: %w", path, err)
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, _ := os.Stat(a)
	infoB, _ := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || os.SameFile(infoA, infoB)
}

func (b *batchRun) findOrStart(file *batchFile) (client.Batch, error) {
	fingerprint, err := file.fingerprint(b.labels)
	if err != nil {
		return client.Batch{}, err
	}
	if b.anew {
		return b.start(file, fingerprint)
	}
	// Skip failed batches. They ran nothing, and a change of configuration may have fixed the cause since.
	batch, found, err := b.sluice.FindBatch(b.ctx, func(batch client.Batch) bool {
		return batch.Metadata[fingerprintKey] == fingerprint && batch.Status != api.BatchFailed
	})
	switch {
	case err != nil:
		return batch, err
	case !found && b.cancel:
		return batch, errors.New("there is no batch of this file, with this tenant and feature, to cancel")
	case !found:
		return b.start(file, fingerprint)
	case b.cancel && !batch.Status.Ended():
		return b.sluice.CancelBatch(b.ctx, batch.ID)
	}
	b.remark("Picking up batch %s (%s, %s done). To run the file again, add --new.",
		batch.ID, batch.Status, count(batch.Counts.Completed+batch.Counts.Failed, "line"))
	return batch, nil
}

func (b *batchRun) start(file *batchFile, fingerprint string) (client.Batch, error) {
	endpoint, err := file.endpoint()
	if err != nil {
		return client.Batch{}, err
	}
	bar := b.uploadBar(file.size)
	fileID, err := b.sluice.Upload(b.ctx, b.labels, filepath.Base(file.Name()), io.TeeReader(file.content(), bar), file.size)
	b.endBar(bar)
	if err != nil {
		return client.Batch{}, fmt.Errorf("upload %s: %w", file.Name(), err)
	}
	batch, err := b.sluice.CreateBatch(b.ctx, b.labels, fileID, endpoint, map[string]string{fingerprintKey: fingerprint})
	if err == nil {
		b.remark("Started batch %s.", batch.ID)
	}
	return batch, err
}

// save downloads to a temporary file and renames it. With nothing to download, it removes an earlier batch's file,
// which could be mistaken for this batch's.
func (b *batchRun) save(fileID, path string) error {
	if fileID == "" {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	part, err := os.Create(path + ".part")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	if err := cmp.Or(b.sluice.Download(b.ctx, fileID, part), part.Close()); err != nil {
		return fmt.Errorf("download %s: %w", path, err)
	}
	return os.Rename(part.Name(), path)
}

func (b *batchRun) reportFaults(path string, batch client.Batch) error {
	err := b.show(batch, func() {
		for _, fault := range batch.Errors.Data {
			place := path
			if fault.Line > 0 {
				place = fmt.Sprintf("%s:%d", path, fault.Line)
			}
			b.remark("%s: %s (%s)", place, fault.Message, fault.Code)
		}
	})
	return cmp.Or(err, fmt.Errorf("batch %s failed, and no line was run", batch.ID))
}

// batchSummary is what --json prints.
type batchSummary struct {
	client.Batch
	ResultsPath string `json:"results_path,omitempty"`
	ErrorsPath  string `json:"errors_path,omitempty"`
}

func (b *batchRun) report(batch client.Batch) error {
	summary, counts := batchSummary{Batch: batch}, batch.Counts
	if batch.OutputFileID != "" {
		summary.ResultsPath = b.resultsPath
	}
	if batch.ErrorFileID != "" {
		summary.ErrorsPath = b.errorsPath
	}
	err := b.show(summary, func() {
		if summary.ResultsPath != "" {
			b.say("%s in %s", count(counts.Completed, "answer"), summary.ResultsPath)
		}
		if summary.ErrorsPath != "" {
			b.say("%s in %s", count(counts.Failed, "error"), summary.ErrorsPath)
		}
	})
	if err != nil || b.cancel || batch.Status == api.BatchCompleted && counts.Failed == 0 {
		return err
	}
	return fmt.Errorf("batch %s is %s, and %s of its %s got no answer",
		batch.ID, batch.Status, number(counts.Total-counts.Completed), count(counts.Total, "line"))
}
