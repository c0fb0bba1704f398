package config

import "testing"

func TestSetKeepsEachValuesTypeAndOrder(t *testing.T) {
	c := mustParse(t, oneProvider+`models: {a: [{provider: main, set: {z: {on: false, n: 1, f: 0.5, s: "1", t: text, none: null}, list: [a, {b: 2}]}}]}`)
	equal(t, "set", c.Models["a"][0].Set, `{"z":{"on":false,"n":1,"f":0.5,"s":"1","t":"text","none":null},"list":["a",{"b":2}]}`)
}

func TestMistakesInDialectsDropAndSet(t *testing.T) {
	target := func(keys string) string { return oneProvider + "models: {a: [{provider: main, " + keys + "}]}" }
	for text, want := range map[string]string{
		"providers: {p: {dialects: [gemini]}}": "dialects[0]: must be one of chat, responses, messages",
		"providers: {p: {dialects: []}}":       "dialects: needs at least one",
		target("drop: ['a b']"):                "drop[0]: must be a field's name",
		target("drop: [model]"):                "cannot be dropped",
		target("set: [a]"):                     "set: must be a mapping",
		target("set: {Stream: true}"):          "cannot set model or stream",
		target("set: {a: .nan}"):               "set.a: is not a value that JSON can hold",
	} {
		_, err := parse(text, AllRoles, nil)
		wantMistake(t, err, want)
	}
}
