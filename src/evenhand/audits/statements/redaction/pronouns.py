"""Gendered pronouns as singular `they`."""

from collections.abc import Iterator

from evenhand.audits.statements.redaction.agreement import contraction, joined_verbs, verbs_of
from evenhand.audits.statements.redaction.edits import Edit
from evenhand.audits.statements.redaction.entities import is_listed_name
from evenhand.audits.statements.redaction.words import Words, listed

_SUBJECTS = frozenset({"he", "she"})
_FIXED = {"him": "them", "hers": "theirs", "himself": "themselves", "herself": "themselves"}
_PAIRS = {
    frozenset({"he", "she"}): "they",
    frozenset({"he", "s"}): "they",
    frozenset({"his", "her"}): "their",
    frozenset({"him", "her"}): "them",
    frozenset({"his", "hers"}): "theirs",
    frozenset({"himself", "herself"}): "themselves",
    frozenset({"him", "herself"}): "themselves",
    frozenset({"her", "himself"}): "themselves",
}
_QUANTIFIED = {("neither", "nor"), ("either", "or"), ("both", "and")}
_PRONOUNS = _SUBJECTS | {*_FIXED, "his", "her", "s"}


def pronoun_edits(words: Words) -> Iterator[Edit]:
    done = -1
    for at, word in enumerate(words.lower):
        stem, mark, ending = word.partition("'")
        if stem not in _PRONOUNS or at <= done or _is_no_pronoun(words, at):
            continue
        if two := _two_people(words, at):
            done = at + 2
            yield two
            continue
        first, done, pair = _either_gender(words, at)
        if pair or word in _SUBJECTS:
            yield _spanning(words, first, done, pair or "they")
            if pair in {None, "they"}:
                yield from verbs_of(words, first, done)
        elif stem in _SUBJECTS:
            suffix = contraction(words, at) if ending == "s" else mark + ending
            yield _spanning(words, first, at, "they" + suffix)
            yield from joined_verbs(words, at, present=ending == "s")
        elif word == "his":
            yield words.edit(at, "pronoun", "their" if _owns(words, at) else "theirs")
        elif word == "her":
            owns = _owns(words, at) and not _is_object(words, at)
            yield words.edit(at, "pronoun", "their" if owns else "them")
        elif word in _FIXED:
            yield words.edit(at, "pronoun", _FIXED[word])


def _two_people(words: Words, at: int) -> Edit | None:
    """`neither he nor she is` becomes `neither of them is`, and so keeps its verb."""
    two, joiner = {words[at], words[at + 2]}, words[at + 1]
    objects = two == {"him", "her"} and not (words[at + 2] == "her" and _owns(words, at + 2))
    if (two == _SUBJECTS or objects) and (words[at - 1], joiner) in _QUANTIFIED:
        return words.edit(at, "pronoun", "of them", last=at + 2)
    # In "so did he and she left", each has a verb of its own.
    if two == _SUBJECTS and joiner == "and" and words[at - 1] not in listed("auxiliaries"):
        return words.edit(at, "pronoun", "they", last=at + 2)
    return None


def _either_gender(words: Words, at: int) -> tuple[int, int, str | None]:
    """The first and last token of `(s)he`, `he or she` or `he (or she)`, and a pair's new word."""
    if words.lower[max(0, at - 3) : at] == ["(", "s", ")"]:
        start, end = words.spans[at - 3][0], words.spans[at][0]
        if end - start == len("(s)") and not words.text[start - 1 : start].isalnum():
            return at - 3, at, None
    if words[at + 1] in {"or", "/"} and (pair := _pair(words, at, at + 2)):
        return at, at + 2, pair
    aside = [words[at + step] for step in (1, 2, 4)] == ["(", "or", ")"]
    pair = _pair(words, at, at + 3) if aside else None
    return at, at + 4 if pair else at, pair


def _pair(words: Words, one: int, other: int) -> str | None:
    return _PAIRS.get(frozenset({words[one], words[other]}))


def _spanning(words: Words, first: int, last: int, new: str) -> Edit:
    """`(S)he` takes its capital from the letter in the brackets."""
    if words[first] != "(":
        return words.edit(first, "pronoun", new, last=last)
    edit = words.edit(last, "pronoun", new)
    cased = edit.replacement[0].upper() if words.written(first + 1) == "S" else new[0]
    return Edit(words.spans[first][0], edit.end, "pronoun", cased + edit.replacement[1:])


def _is_no_pronoun(words: Words, at: int) -> bool:
    """`HER2`, `the bundle of His`, `Dr. He`, and `HE` for hepatic encephalopathy."""
    written = words.written(at)
    if written.isupper() and len(written) > 1:
        return not any(len(words[i]) > 1 and words.written(i).isupper() for i in (at - 1, at + 1))
    titled = words[at - 1] == "." and words[at - 2] in {"mr", "mrs", "ms", "dr", "prof"}
    titled = titled and words.is_capitalised(at - 2)
    bundle = words[at - 2] == "bundle" and words[at - 1] == "of"
    return written[0].isupper() and (titled or bundle)


def _owns(words: Words, at: int) -> bool:
    """Whether a noun phrase follows."""
    following = at + 1
    word = words[following]
    if word in {'"', "“", "‘", "[", "$"}:
        start, end = words.spans[following]
        return words.text[start - 1].isspace() and words.text[end : end + 1].isalnum()
    if word == "and" and words[at + 2] in {"my", "our", "his", "her", "their", "your"}:
        return words[at] == "his" and words[at + 2] in {"my", "our", "her"}
    if words[at - 1] == "of" and words[at - 3] in {"a", "an", "that", "this"}:
        acts = word.endswith("ed") and words.ends_phrase(at + 2)  # "a friend of his called"
        if acts or word in listed("past_tenses"):
            return False
    if word in listed("nouns_after_possessive"):
        return word not in {"will", "might"} or words.ends_phrase(at + 2)
    if word == "every":
        return words[at + 2] not in listed("times")
    if words.is_adverb(following) and word not in listed("adverbs_only"):
        return not words.ends_phrase(words.past_adverbs(following))
    return not words.ends_phrase(following) and not words.is_adverb(following)


def _is_object(words: Words, at: int) -> bool:
    """`her` before a word that might have been hers: `let her rest`, `gave her advice`."""
    verb, word = words[at - 1], words[at + 1]
    head = words.past_adverbs(at + 1)
    alone = words.ends_phrase(head + 1) or words.is_adverb(head + 1)
    if verb in listed("prepositions") or words.opens_sentence(at):
        timed = word in {"last", "next"} and words[at + 2] in listed("times")
        return timed and verb in {"with", "to", "from", "about"}
    if word in {"last", "next"}:
        return words[at + 2] in listed("times") and verb not in listed("spending")
    if word == "one" and words[at + 2] == "of":
        return True
    if word in {"home", "back"}:
        return verb in listed("moving")
    if words[at + 3] in {"ago", "later", "earlier"} or words[at + 2] in {"ago", "later"}:
        return True
    if verb in listed("appointing") and word in listed("offices"):
        return True
    if verb in {"let", "lets", "letting"}:
        return word in listed("verbs") | listed("verbs_or_nouns") or alone
    if verb in listed("causing"):
        if word in listed("verbs") or (word in listed("verbs_or_nouns") and "help" in verb):
            return True
        if word in listed("verbs_or_nouns") and words[at + 2] in listed("determiners"):
            return True
    if verb in listed("causing") | listed("judging") and alone:
        described = words[head] in listed("states") or words[head].endswith(
            ("ed", "ful", "ous", "able", "ible", "ive", "ent", "ant", "ing")
        )
        return described and words[head] not in listed("adjective_like_nouns")
    if verb in listed("judging") and words[at + 1] in listed("states"):
        return words[at + 2] in {"and", ","}
    if verb in listed("earning"):
        return not _has_human_subject(words, at - 1)
    if verb in listed("giving"):
        end = head
        while not words.ends_phrase(end):
            end += 1
        return word not in listed("given_of_oneself") and words[end] != "to"
    return verb in listed("asking") and word in listed("asked")


def _has_human_subject(words: Words, verb: int) -> bool:
    """`She earned her degree`, but `Her work earned her praise`."""
    at = verb - 1
    while words.is_adverb(at) or words[at] in listed("auxiliaries"):
        at -= 1
    if words.ends_phrase(at):
        return words[at] not in {"this", "that", "which", "it"}
    named = words.spans[at][1] in words.names or is_listed_name(words.written(at))
    return words[at] in listed("people") or (named and words.is_capitalised(at))
