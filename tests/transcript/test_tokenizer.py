from compositor.transcript.tokenizer import tokenize_text


def test_tokenize_text_ignores_case_diacritics_and_suffixes():
    assert tokenize_text("Équations, ÉQUATION; ﬁlters") == tokenize_text("equation equations filter")


def test_tokenize_text_returns_bigrams_across_spaces_when_text_is_ideographic():
    assert tokenize_text("图的 结构") == ["图的", "的结", "结构"]


def test_tokenize_text_does_not_split_words_at_combining_marks():
    assert len(tokenize_text("हिन्दी भाषा")) == 2
