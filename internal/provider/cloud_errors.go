package provider

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// cloudError puts an error in a cloud's own shape into the caller's, with the cloud's name for it as the code.
// It returns any other as it is, such as one from the model behind the cloud.
func (a *attempt) cloudError(status int, body []byte) (_ []byte, reshaped bool) {
	if a.address.cloud == noCloud || !rawjson.Valid(body) {
		return body, false
	}
	root := gjson.ParseBytes(body)
	if root.IsArray() {
		root = root.Get("0")
	}
	var name, message string
	switch detail := root.Get("error"); {
	case detail.Get("status").Type == gjson.String: // Google
		name, message = detail.Get("status").Str, detail.Get("message").Str
	case detail.Exists() || status < http.StatusBadRequest:
		return body, false
	default:
		name, message = awsErrorName(cmp.Or(a.reply.Header.Get("X-Amzn-Errortype"), root.Get("__type").Str)), awsMessage(root)
	}
	if name == "" && message == "" {
		return body, false
	}
	return wire.ErrorBody(a.call.Endpoint, status, name, cmp.Or(message, name), ""), true
}

// awsErrorName finds ThrottlingException in each of AWS's spellings: "throttlingException",
// "ThrottlingException:http://..." and "com.amazon...#ThrottlingException".
func awsErrorName(text string) string {
	text, _, _ = strings.Cut(text, ":")
	text = text[strings.LastIndexByte(text, '#')+1:]
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func awsMessage(body gjson.Result) string {
	return cmp.Or(body.Get("message").Str, body.Get("Message").Str)
}

// in matches the errors of a provider in that cloud.
func in(c cloud) matcher { return func(r *errorReply) bool { return r.cloud == c } }
