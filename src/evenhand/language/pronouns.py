"""Gendered pronouns as singular `they`, and the verbs and articles that must agree."""

import re
from collections.abc import Container, Iterator, Sequence

from evenhand.language.edits import Edit
from evenhand.language.entities import is_listed_name
from evenhand.language.people import gendered, is_other_person, stem
from evenhand.language.words import Words, listed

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


_AUXILIARIES = {
    "is": "are",
    "was": "were",
    "has": "have",
    "does": "do",
    "isn't": "aren't",
    "wasn't": "weren't",
    "hasn't": "haven't",
    "doesn't": "don't",
}
_TENSED = frozenset({*_AUXILIARIES, "are", "were"})
_JOINERS = frozenset({"and", "but", "or", "yet", "nor"})
_ASIDES = {",": ",", "(": ")", "—": "—", "–": "–"}
_ARTICLE = re.compile(r"(?<![\w'’-])(an?)\s+[\"“]?\Z", re.IGNORECASE)
_VOWEL_SOUND = re.compile(r"\[?(?!uni|us[eu]|ut[io]|eu|one\b)([aeiou]|hono|honest|hour|heir)", re.I)


def pronoun_edits(words: Words) -> Iterator[Edit]:
    done = -1
    hers = {at for at, word in enumerate(words.lower) if word in {"she", "she's", "she'd"}}
    hers |= {at for at, (_, end) in enumerate(words.spans) if end in words.names}
    for at, word in enumerate(words.lower):
        root, mark, ending = word.partition("'")
        if root not in _PRONOUNS or at <= done or is_no_pronoun(words, at):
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
        elif root in _SUBJECTS:
            suffix = contraction(words, at) if ending == "s" else mark + ending
            yield _spanning(words, first, at, "they" + suffix)
            yield from joined_verbs(words, at, present=ending == "s")
        elif word == "his":
            yield words.edit(at, "pronoun", "their" if owns(words, at) else "theirs")
        elif word == "her":
            # Who is who is not known here, so in "she gave her advice" they are two people.
            own = () if words[at + 1] in listed("gifts", "people") else hers
            them = is_object(words, at) and is_recipient(words, at, own) is not False
            yield words.edit(at, "pronoun", "them" if them else "their")
        elif word in _FIXED:
            yield words.edit(at, "pronoun", _FIXED[word])


def _two_people(words: Words, at: int) -> Edit | None:
    """`neither he nor she is` becomes `neither of them is`, and so keeps its verb."""
    two, joiner = {words[at], words[at + 2]}, words[at + 1]
    objects = two == {"him", "her"} and not (words[at + 2] == "her" and owns(words, at + 2))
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


def _pair(words: Words, first: int, second: int) -> str | None:
    return _PAIRS.get(frozenset({words[first], words[second]}))


def _spanning(words: Words, first: int, last: int, new: str) -> Edit:
    """`(S)he` takes its capital from the letter in the brackets."""
    if words[first] != "(":
        return words.edit(first, "pronoun", new, last=last)
    edit = words.edit(last, "pronoun", new)
    cased = edit.replacement[0].upper() if words.written(first + 1) == "S" else new[0]
    return Edit(words.spans[first][0], edit.end, "pronoun", cased + edit.replacement[1:])


def is_no_pronoun(words: Words, at: int) -> bool:
    """`HER2`, `the bundle of His`, `Dr. He`, and `HE` for hepatic encephalopathy."""
    written = words.written(at)
    if written.isupper() and len(written) > 1:
        return not any(len(words[i]) > 1 and words.written(i).isupper() for i in (at - 1, at + 1))
    titled = words[at - 1] == "." and words[at - 2] in {"mr", "mrs", "ms", "dr", "prof"}
    titled = titled and words.is_capitalised(at - 2)
    bundle = words[at - 2] == "bundle" and words[at - 1] == "of"
    return written[0].isupper() and (titled or bundle)


def owns(words: Words, at: int) -> bool:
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


def is_object(words: Words, at: int) -> bool:
    """Whether `her` is an object. After a verb of giving, `is_recipient` has the last word."""
    if not owns(words, at) or _is_plain_object(words, at):
        return True
    verb, word = words[at - 1], words[at + 1]
    if verb in listed("prepositions") or not words.is_word(at - 1):
        # "Everyone who works with her comes away": the clause ends, and the main verb follows.
        acts = (word.endswith("s") and base_form(word) in listed("verbs")) or word in listed(
            "past_tenses"
        )
        if verb in listed("prepositions") and (
            acts
            or (
                word.endswith("ed")
                and len(word) > 5
                and words.ends_phrase(at + 2)
                and words[at + 2] not in {",", "and"}
            )
        ):
            return True
        return "\n" in words.gap(at + 1) and words.is_capitalised(at + 1)
    alone = words.ends_phrase(at + 2) or words.is_adverb(at + 2)
    if word == "$" or word.isdigit() or word in {"two", "three", "four", "several", "many"}:
        return verb in listed("paying", "people") or words[at + 2] == "times"
    if word.endswith("day") and word in listed("times") - {"day"}:
        return alone or words[at + 2] in listed("times")
    if verb in listed("appointing") and word in gendered("roles"):
        return True
    if verb in listed("appointing"):
        return not listed("posts", "people").isdisjoint(words.lower[at + 1 : at + 4]) and (
            words.ends_phrase(at + 3) or alone
        )
    if word == "back" and alone:
        return verb not in listed("hurting", "people")
    causing = verb in listed("causing") or verb in {"have", "having", "had"}
    clause = words[at + 2] in listed("determiners") - {"this", "that", "every", "each"} | {"more"}
    if causing and clause and (word in listed("verbs_or_nouns") or not is_other_person(word)):
        return True
    if verb in {"have", "having", "had"} and word in listed("errands", "people"):
        return True
    if verb.startswith("ask") and words[at + 2] == "questions":
        return True
    if verb in listed("supplying", "people"):
        return verb != "allow" or word == "time"
    changed = word.endswith("ed") and not word.endswith(("eed", "bed")) and len(word) > 4
    return (
        (changed or word in listed("conditions", "people"))
        and alone
        and words[at + 2] not in {",", "and"}
    )


def is_recipient(words: Words, at: int, own: Container[int], *, leads: bool = False) -> bool | None:
    """`We sent her advice`, but `she sent her notice`, `given her record` and `told her boss`.

    `own` holds the words that stand for her, and `leads` says that she is the sentence's subject.
    `None` is either.
    """
    verb, word = words[at - 1], words[at + 1]
    if verb not in listed("giving") or not owns(words, at) or not word.isalpha():
        return True
    actor = words.past_adverbs(at - 2, -1)
    perfect = words[actor] in {"has", "have", "had", "i've", "we've"}
    while words[actor] in listed("auxiliaries") or words.is_adverb(actor):
        actor -= 1
    joined = words[actor] in {"and", "but"} and "we" not in words.lower[max(0, at - 15) : at]
    if actor in own or (joined and leads):
        return False
    if (verb == "given" and not perfect) or is_other_person(stem(words, at + 1)):
        return False
    return verb not in listed("sending", "people") or word in listed("gifts", "people") or None


def _is_plain_object(words: Words, at: int) -> bool:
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


def verbs_of(words: Words, first: int, last: int) -> Iterator[Edit]:
    """Edits to the verbs whose subject runs from `first` to `last`."""
    at = _verb_after(words, last + 1)
    if words[first - 1] in _AUXILIARIES and _is_inverted(words, first - 1, at):
        yield _plural(words, first - 1)
    elif words[first - 1] not in listed("auxiliaries") or _is_finite(words, at):
        if present := _is_singular(words, at):
            yield _plural(words, at)
        if words.is_word(at) and words[at] not in _JOINERS:
            yield from joined_verbs(words, at, present=present and not words[at].startswith("was"))


def joined_verbs(words: Words, verb: int, *, present: bool) -> Iterator[Edit]:
    """Later verbs of the same subject: `reads widely, asks questions and is never late`."""
    at = verb + 1
    # "thinks the drug works and helps" has a clause with no "that" to open it.
    nested = base_form(words[verb]) in listed("reporting") and words[at] in listed("determiners")
    while not words.is_stop(at):
        word = words[at]
        if word in _JOINERS or word == ",":
            candidate = words.past_adverbs(at + 1)
            # After a clause with its own subject, only a comma leads back to ours.
            ours = not nested or (words[at - 1] == "," and word != ",")
            if ours and (
                words[candidate] in _AUXILIARIES or _acts(words, candidate, at, verb, present)
            ):
                if words[candidate + 1] not in {"he", "she", "it", "there"}:
                    yield _plural(words, candidate)
                verb = at = candidate
                nested = False
            elif ours and words[candidate] in listed("auxiliaries"):
                verb = at = candidate
        elif word in listed("clause_openers") and not _opens_no_clause(words, at):
            if words[words.past_adverbs(at - 1, -1)] in _JOINERS:
                return
            nested = True
        elif _new_subject(words, at) or (word in _TENSED and words.past_adverbs(verb + 1) != at):
            return
        at += 1


def contraction(words: Words, at: int) -> str:
    """Whether the `'s` of the word here is `is` or `has`, as what it becomes."""
    following = words.past_adverbs(at + 1)
    word = words[following]
    if word in listed("perfect_only"):
        return "'ve"
    if word in listed("states") or words[following + 1] == "by":
        return "'re"
    return "'ve" if word.endswith("ed") or word in listed("participles") else "'re"


def articles(text: str, edits: Sequence[Edit]) -> Iterator[Edit]:
    """`an [ETHNICITY]` whichever label it was: left alone, the article would give it away."""
    for edit in edits:
        match = _ARTICLE.search(text, max(0, edit.start - 12), edit.start)
        if match is None or not edit.replacement or edit.category in {"pronoun", "grammar"}:
            continue
        if match[1] == "A" and re.search(r"\w $", text[max(0, match.start() - 2) : match.start()]):
            continue  # vitamin A
        article = match[1][0] + ("n" if _VOWEL_SOUND.match(edit.replacement) else "")
        if article.lower() != match[1].lower():
            yield Edit(*match.span(1), "grammar", article)


def base_form(verb: str) -> str:
    if verb in _AUXILIARIES:
        return _AUXILIARIES[verb]
    if verb[:-1] in listed("ends_in_e"):
        return verb[:-1]
    if verb.endswith("ies") and len(verb) > 4:
        return verb[:-3] + "y"
    if verb == "quizzes":
        return "quiz"
    return verb[:-2] if re.search(r"(ss|[cs]h|x|zz|tz|o|focus|bias)es$", verb) else verb[:-1]


def _plural(words: Words, at: int) -> Edit:
    return words.edit(at, "grammar", base_form(words[at]))


def _verb_after(words: Words, at: int) -> int:
    """Past adverbs and asides: `she herself, a nurse, no longer works`."""
    while True:
        if words.is_adverb(at) or words[at] in {"herself", "himself", "both", "either", "neither"}:
            at += 1
        elif f"{words[at]} {words[at + 1]}" in listed("adverb_phrases"):
            at += 2
        elif words[at] in _JOINERS and words.is_adverb(at - 1) and words.is_adverb(at + 1):
            at += 1
        elif words[at] in _ASIDES:
            end = at + 1
            while not words.is_stop(end) and words[end] != _ASIDES[words[at]]:
                end += 1
            if words.is_stop(end):
                return at
            at = end + 1
        else:
            return at


def _is_singular(words: Words, at: int) -> bool:
    word = words[at]
    return word in _AUXILIARIES or (
        word.endswith("s")
        and not word.endswith(("ss", "us", "is", "'s"))
        and word not in listed("function_words")
        and not words.is_capitalised(at)
    )


def _is_finite(words: Words, at: int) -> bool:
    return _is_singular(words, at) or words[at] in listed("auxiliaries")


def _is_inverted(words: Words, auxiliary: int, verb: int) -> bool:
    """`Why is she late?`, but not `The truth is she left`."""
    if words[verb] in listed("auxiliaries") - {"have", "do", "had"}:
        return False
    if words.opens_sentence(auxiliary) or words[auxiliary - 1] in listed("inverters"):
        return True
    end = verb
    while not words.is_stop(end):
        end += 1
    asks = words[end] == "?" and not _is_singular(words, verb)
    return asks or not words.is_word(verb) or words[auxiliary].startswith(("does", "has"))


def _acts(words: Words, at: int, joiner: int, verb: int, present: bool) -> bool:
    """Whether a word in -s after `and` or a comma is a verb, and not one more plural noun."""
    if not _is_singular(words, at):
        return False
    base = base_form(words[at])
    if base in listed("verbs"):
        return True
    before = joiner - 1 - (words[joiner - 1] == ",")
    after_noun = before != verb and _is_singular(words, before)
    takes_object = words[at + 1] in listed("determiners") | listed("objects")
    if not present:  # A change of tense is rare, so it takes a clearer sign.
        clear = takes_object or at > joiner + 1 or words.is_adverb(at + 1) or words[at + 1] == "to"
        return base in listed("verbs_or_nouns") and clear and not after_noun
    if words[joiner] == "," and _list_ends_in_verb(words, at):
        return True
    if base not in listed("verbs_or_nouns"):
        if base in listed("people") | listed("things") or words[at + 1] in listed("times"):
            return False
        alone = words.ends_phrase(at + 1) and words[at + 1] not in listed("auxiliaries")
        if alone and before == verb and words[verb] not in listed("auxiliaries"):
            return True
        return (takes_object and not after_noun) or _is_bare_object(words, at + 1)
    if takes_object or before == verb or at > joiner + 1 or words[joiner] in {"but", "yet"}:
        return True
    if words.is_adverb(before) or words.is_adverb(at + 1) or not words.ends_phrase(at + 1):
        return words[at + 1] not in listed("auxiliaries")
    return not after_noun and words.is_word(at + 1) and words[at + 1] not in {"of", *_JOINERS}


def _list_ends_in_verb(words: Words, at: int) -> bool:
    """`cares about patients, advocates for them, and mentors juniors`."""
    end = at + 1
    while not words.is_stop(end) and words[end] not in {",", *_JOINERS}:
        end += 1
    if end == at + 1 or (words[end], words[end + 1]) != (",", "and") or words[at + 1] == "of":
        return False
    return _acts(words, words.past_adverbs(end + 2), end + 1, at, True)


def _is_bare_object(words: Words, at: int) -> bool:
    """`oversees budgets`. After a plural noun would come a verb, a participle or an adverb."""
    word = words[at]
    if words.ends_phrase(at) or words.is_adverb(at) or word.endswith(("ed", "ing", "able")):
        return False
    lists = ("verbs", "verbs_or_nouns", "participles", "past_tenses", "states", "after_nouns")
    return not any(word in listed(key) for key in lists)


def _opens_no_clause(words: Words, at: int) -> bool:
    """`it`, `you` and `that` open a clause only when a subject or verb follows."""
    if words[at] in {"it", "you"}:
        return not _is_finite(words, words.past_adverbs(at + 1))
    return words[at] == "that" and words.ends_phrase(at + 1) and not words.is_word(at + 1)


def _new_subject(words: Words, at: int) -> bool:
    """`and the team follows`: a joiner, a short noun phrase, then a verb of its own."""
    if words[at - 1] not in _JOINERS:
        return False
    if words[at] not in listed("determiners") and not words.is_capitalised(at):
        return False
    for ahead in range(at + 1, at + 5):
        if words[ahead] in listed("auxiliaries") or (
            _is_singular(words, ahead) and base_form(words[ahead]) in listed("verbs")
        ):
            return True
        if words.ends_phrase(ahead):
            break
    return words[at - 2] == ","
