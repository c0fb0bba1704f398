package simulator

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/rand/v2"

	"github.com/tidwall/gjson"
)

const (
	defaultDimensions = 8
	maxDimensions     = 4096
	maxEmbeddings     = 2048
)

type embeddingList struct {
	Object string         `json:"object"`
	Data   []embedding    `json:"data"`
	Model  string         `json:"model"`
	Usage  embeddingUsage `json:"usage"`
}

type embedding struct {
	Object string `json:"object"`
	Index  int    `json:"index"`
	// Embedding is a []float32, or its little-endian bytes, which JSON writes as base64.
	Embedding any `json:"embedding"`
}

type embeddingUsage struct {
	PromptTokens int `json:"prompt_tokens"`
	TotalTokens  int `json:"total_tokens"`
}

// embeddingInputs treats a list of token ids as one input.
func embeddingInputs(input gjson.Result) []gjson.Result {
	inputs := input.Array()
	if len(inputs) > 0 && inputs[0].Type == gjson.Number {
		return []gjson.Result{input}
	}
	return inputs
}

func embed(request Request) embeddingList {
	inputs := embeddingInputs(request.input)
	list := embeddingList{
		Object: "list", Model: request.Model, Data: make([]embedding, len(inputs)),
		Usage: embeddingUsage{request.PromptTokens, request.PromptTokens},
	}
	for i, input := range inputs {
		vector := unitVector(input.String(), cmp.Or(request.dimensions, defaultDimensions))
		list.Data[i] = embedding{Object: "embedding", Index: i, Embedding: vector}
		if request.base64 {
			list.Data[i].Embedding, _ = binary.Append(nil, binary.LittleEndian, vector) // Floats have a fixed size.
		}
	}
	return list
}

// unitVector is noise that depends on the input alone.
func unitVector(input string, dimensions int) []float32 {
	noise := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(input))))
	vector := make([]float32, dimensions)
	var squares float64
	for i := range vector {
		x := noise.NormFloat64()
		vector[i] = float32(x)
		squares += x * x
	}
	for i := range vector {
		vector[i] /= float32(math.Sqrt(squares))
	}
	return vector
}
