package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/rivo/uniseg"
	"golang.org/x/term"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// printer writes results to out, and progress and hints to log.
type printer struct {
	out, log io.Writer
	json     bool
}

// controlChars matches what a terminal may act on rather than show: controls, line separators, and the marks that
// reverse the direction of text.
var controlChars = regexp.MustCompile(`[\p{Cc}\x{2028}-\x{202e}\x{2066}-\x{2069}]`)

// escape spells such characters out, as in \x1b.
func escape(text string) string {
	return controlChars.ReplaceAllStringFunc(strings.ToValidUTF8(text, "\uFFFD"), func(char string) string {
		return strings.Trim(strconv.QuoteToASCII(char), `"`)
	})
}

// show prints a value as JSON, or else calls forPeople.
func (p printer) show(value any, forPeople func()) error {
	if !p.json {
		forPeople()
		return nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// The encoder escapes only the controls below a space.
	_, err := p.out.Write(controlChars.ReplaceAllFunc(text.Bytes(), func(char []byte) []byte {
		if char[0] == '\n' {
			return char
		}
		return fmt.Appendf(nil, `\u%04x`, bytes.Runes(char)[0])
	}))
	return err
}

func (p printer) say(format string, args ...any) {
	fmt.Fprintln(p.out, escape(fmt.Sprintf(format, args...)))
}

func (p printer) remark(format string, args ...any) {
	fmt.Fprintln(p.log, escape(fmt.Sprintf(format, args...)))
}

// relay prints text that is not Sluice's own, such as an answer. A pipe or a file gets its exact bytes.
func (p printer) relay(write func(io.Writer) error) error {
	if !isTerminal(p.out) {
		return write(p.out)
	}
	filtered := withoutControls(p.out)
	return cmp.Or(write(filtered), filtered.Close())
}

func withoutControls(w io.Writer) io.WriteCloser {
	return transform.NewWriter(w, runes.Remove(runes.Predicate(func(r rune) bool {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	})))
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// table prints rows in columns. It measures cells as a terminal does, which text/tabwriter cannot.
func (p printer) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(escape(row[i]), "-")
			widths[i] = max(widths[i], uniseg.StringWidth(row[i]))
		}
	}
	for _, row := range rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			row[i] += strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell))
		}
		fmt.Fprintln(p.out, strings.Join(row, "  "))
	}
}

func number[N int | int64 | uint64 | float64](n N) string {
	return humanize.Commaf(math.Round(float64(n)*100) / 100)
}

func byteSize(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func dollars(amount float64) string { return fmt.Sprintf("$%.4f", amount) }

func seconds(s float64) string {
	d := time.Duration(s * float64(time.Second))
	if d < time.Minute {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func timestamp(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}
