package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice-llm/sluice/internal/client"
)

func askCommand() *cobra.Command {
	var question client.Question
	cmd := &cobra.Command{
		Use:     "ask [PROMPT...]",
		Short:   "Send one prompt and stream its answer",
		Long:    "Send one prompt, from the arguments or else from standard input, and stream its answer.",
		Example: "  sluice ask Why is the sky blue\n  git diff | sluice ask --model smart --system \"Review this change\"",
		RunE:    run(func(v *invocation) error { return v.ask(question) }),
	}
	cmd.Flags().StringVarP(&question.Model, "model", "m", "", "the model's name (default the first that Sluice lists)")
	cmd.Flags().StringVar(&question.System, "system", "", "instructions that come before the prompt")
	labelFlags(cmd.Flags(), &question.Labels)
	return cmd
}

func (v *invocation) ask(question client.Question) (err error) {
	question.Prompt, err = v.prompt()
	if err != nil {
		return err
	}
	if question.Model == "" {
		question.Model, err = v.firstModel()
		if err != nil {
			return err
		}
	}
	if v.json {
		answer, err := v.sluice.Ask(v.ctx, question)
		if err != nil {
			return err
		}
		return v.show(answer, nil)
	}
	return v.relayLines(func(w io.Writer) error { return v.sluice.AskStreaming(v.ctx, question, w) })
}

func (v *invocation) prompt() (string, error) {
	prompt := strings.Join(v.args, " ")
	if in := v.cmd.InOrStdin(); prompt == "-" || prompt == "" && !isTerminal(in) {
		text, err := io.ReadAll(decodeText(in))
		if err != nil {
			return "", fmt.Errorf("read the prompt: %w", err)
		}
		prompt = string(text)
	}
	if strings.TrimSpace(prompt) == "" {
		return "", errors.New("there is no prompt: give it as arguments, or on standard input")
	}
	return prompt, nil
}

func (v *invocation) firstModel() (string, error) {
	models, err := v.sluice.Models(v.ctx)
	switch {
	case err != nil:
		return "", fmt.Errorf("with no --model, list the models: %w", err)
	case len(models) == 0:
		return "", errors.New("no model is listed: name one with --model")
	case len(models) > 1:
		v.remark("Asking %s, the first of %d models. Choose another with --model.", models[0], len(models))
	}
	return models[0], nil
}

// decodeText reads UTF-8, or UTF-16 if the text starts with its byte-order mark.
func decodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// relayLines is relay with a final newline, so that a shell's prompt or an error starts on a new line.
func (p printer) relayLines(write func(io.Writer) error) error {
	var end lineEnd
	err := p.relay(func(w io.Writer) error { return write(io.MultiWriter(w, &end)) })
	if end.missing {
		fmt.Fprintln(p.out)
	}
	return err
}

type lineEnd struct{ missing bool }

func (l *lineEnd) Write(text []byte) (int, error) {
	if len(text) > 0 {
		l.missing = text[len(text)-1] != '\n'
	}
	return len(text), nil
}
