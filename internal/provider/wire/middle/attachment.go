package middle

import (
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// Attachment says what an Image or a File is.
type Attachment struct {
	// Media is the type of base64 data. It is empty for an address.
	Media  string
	Detail rawjson.Text
	// Field is where the caller gave it.
	Field string
}

// Attach returns an Image or a File for an address or a data URL.
func (r *Request) Attach(kind Kind, field string, url rawjson.Text) Block {
	const longestHead = 256
	block := Block{Kind: kind, Text: url, Attachment: &Attachment{Field: r.Path(field)}}
	head, data, found := strings.Cut(string(url), ",")
	if found && len(head) < longestHead {
		head, isData := strings.CutPrefix(rawjson.Text(head).Decode(), "data:")
		if media, _, _ := strings.Cut(head, ";"); isData && media != "" && strings.HasSuffix(head, ";base64") {
			block.Text, block.Attachment.Media = rawjson.Text(data), strings.ToLower(media)
		}
	}
	if url == "" {
		r.Refuse(field, "is missing")
	}
	return block
}

// WriteURL writes an attachment as an address or a data URL.
func (b *Block) WriteURL(w *rawjson.Writer, key string) *rawjson.Writer {
	if b.Attachment.Media == "" {
		return w.Text(key, b.Text)
	}
	return w.Text(key, "data:", rawjson.Escape(b.Attachment.Media), ";base64,", b.Text)
}

// FileName returns a file's name, which OpenAI requires.
func (b *Block) FileName() rawjson.Text {
	if b.Name == "" {
		return "document.pdf"
	}
	return b.Name
}

// PDF is the one type of file that every dialect takes.
const PDF = "application/pdf"
