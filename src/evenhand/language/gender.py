"""The words of a text that give its subject's gender, told apart from other people's.

There is no parser. A word is the subject's only where nobody else could well be meant, and any
other case is a doubt.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from evenhand.language.edits import Edit
from evenhand.language.people import PRONOUN_LABEL, Name, gendered, is_other_person, kin, stem
from evenhand.language.pronouns import base_form, is_no_pronoun, is_object, is_recipient, owns
from evenhand.language.subject import FIRST_PERSON, Subject, name_gender
from evenhand.language.words import Words, data, listed

Whose = Literal["subject", "writer", "other", "unsure"]

CONFLICT = "it gives the subject more than one gender"
_LABELS = {"male": ("he", "him", "his"), "female": ("she", "her", "hers")}
_EITHER = re.compile(
    r"(?i)\(s\)he\b|\bs/he\b|\b(?:he|she|his|him|her|sir|madam|m|f|male|female)(?:self)?"
    r"(?: or |/)(?:he|she|his|him|hers?|sir|madam|m|f|male|female)(?:self)?\b"
    r"|\bdear (?:sir|madam)\b"
    r"|\b(?:(?:boys|men) (?:and|&) (?:girls|women)|(?:girls|women) (?:and|&) (?:boys|men))\b"
)
_AGE = r"(?<![\d.])\d\d?(?:[ -]?(?:y\.?/?o\.?|y|(?:year|yr|month|mo|week)s?\.?[ -]?old|yrs?))"
_AGED = re.compile(rf"(?i){_AGE}\b|\baged? \d")
_LETTER = re.compile(
    rf"(?i:\b(?:sex|gender)\b[\"'*_ ]*[:=|]?[\"'*_ ]*(?:\d+ ?/ ?)?|{_AGE},? ?(?:[wbha]|aa)?)"
    r"(?P<sure>[MFmf])\b(?!/[MF])"
    r"|(?<![\w$£€.,/-])(?P<age>\d\d?)[ /]?(?P<aged>[MF])\b(?![/-]\w)"
    r"|(?:[|,(/] ?|  )(?P<field>[MF])(?= ?[|,)/;\n]|  |$|(?<=\d, .)[. ])"
)
_MEASURED = re.compile(r"(?i)(?:\b(?:temp\w*|t|tmax|fever|size|seat|apt|unit|room|gate)|\$)\W*$")
_POSSESSIVES = frozenset({"my", "our", "your", "his", "her", "their", "whose"})
_CLAUSES = frozenset({",", "and", "but", "so", "as", "after", "before", "since", "until", "("})
_NOUN_ENDING = re.compile(r"(?:tion|sion|ment|ness|ity|ance|ence|ship|er|or)$")
_UNSURE_PRONOUN = "a pronoun could be another person's"
_UNSURE_NOUN = "a gendered noun could be another person's"


@dataclass(frozen=True, slots=True)
class _Rival:
    """Another person whom the subject's pronouns would suit.

    Attributes:
        acts: Whether they are the subject of their clause.
        follows: Whether their sentence began with the text's subject.
    """

    at: int
    sentence: int
    gender: str | None
    acts: bool
    follows: bool


@dataclass(slots=True)
class GenderReading:
    """Reads a text once, on the assumption that its subject has this `gender`.

    Attributes:
        edits: What gives the subject the other gender.
        nouns: The tokens of the nouns that are the subject's.
        partnered: Whether the subject has a husband, wife or the like, who is left as written.
    """

    words: Words
    subject: Subject
    gender: str
    edits: list[Edit] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    nouns: set[int] = field(default_factory=set)
    partnered: bool = False
    _mentions: dict[int, Name] = field(default_factory=dict)
    _own: set[int] = field(default_factory=set)
    _theirs: set[int] = field(default_factory=set)
    _aliases: set[str] = field(default_factory=set)
    _met: set[str | None] = field(default_factory=set)
    _rival: _Rival | None = None
    _sentence: int = 0
    _leader: Whose | None = None
    _in_focus: bool = False
    _last_other: int = -1

    def read(self) -> "GenderReading":
        words, subject = self.words, self.subject
        names = {name.first: name for name in (*subject.others, *subject.mentions)}
        self._mentions = {name.first: name for name in subject.mentions}
        skipped = self._fields()
        facts = {match.start() for match in _facts(self.gender).finditer(words.text)}
        done = -1
        for at, word in enumerate(words.lower):
            self._turn(at)
            if words.spans[at][0] in skipped or at <= done:
                continue
            if name := names.get(at):
                done = name.last
                if at in self._mentions:
                    self._name(at, name.last, name.title, name.role in {"body", "topic"})
                else:
                    self._other(at, name.last, name_gender(words, name), named=True)
            elif word.partition("'")[0] in _pronouns():
                self._pronoun(at)
            elif word in FIRST_PERSON - {"my", "me"}:
                self._leader = "subject" if subject.speaks else "writer"
                self._in_focus = self._in_focus and not subject.speaks
            elif word[0].isalnum():
                self._noun(at)
            if self._last_other != self._sentence and not facts.isdisjoint(range(*words.spans[at])):
                self.doubts.append("it has a fact that goes with one sex")
        return self

    def _turn(self, at: int) -> None:
        """Count sentences. A new paragraph or field puts other people out of mind."""
        words = self.words
        fresh = "\n" in words.gap(at) and not words.is_word(at - 1)
        if at and (fresh or (words.is_stop(at - 1) and words[at - 1] != ":")) and words[at] != "\n":
            self._sentence += 1
            self._leader = None
            paragraph = words.written(at - 1).count("\n") > 1
            labelled = ":" in {words[at + 1], words[at + 2]}
            rival = self._rival
            if rival and (paragraph or labelled or self._sentence > rival.sentence + 2):
                self._rival = None

    def _fields(self) -> set[int]:
        """Change `she/her`, `Sex: F` and `45F`, and return the characters that are dealt with."""
        text = self.words.text
        taken = {at for match in _EITHER.finditer(text) for at in range(*match.span())}
        for number, match in enumerate(re.finditer(PRONOUN_LABEL, text)):
            taken.update(range(*match.span()))
            ends = (self.words.spans[name.last][1] for name in self.subject.others)
            if number > 3 or any(0 <= match.start() - end < 12 for end in ends):
                continue
            if self._agrees("female" if "she" in match[0].lower() else "male"):
                for new, old in zip(
                    _LABELS[self._opposite], re.finditer(r"\w+", match[0]), strict=False
                ):
                    start = match.start() + old.start()
                    self.edits.append(
                        Edit(start, start + len(old[0]), "label", _cased(new, old[0]))
                    )
        for match in _LETTER.finditer(text):
            group = str(match.lastgroup)
            before = text[max(0, match.start() - 30) : match.start()]
            if match.start(group) in taken or _MEASURED.search(before):
                continue
            owner = re.findall(r"[a-z]+", before.rpartition("\n")[2].lower())[-2:]
            if any(map(is_other_person, owner)) and not {"sex", "gender"} & {*owner}:
                continue
            opening = match.start() < 200 and (group != "field" or re.search(r"\d", text[:200]))
            if group == "sure" or opening:
                if self._agrees("female" if match[group] in "Ff" else "male"):
                    new = _cased(self._opposite[0], match[group])
                    self.edits.append(Edit(*match.span(group), "noun", new))
                    self._in_focus = True
            elif (group == "aged" or before[-1:].isdigit()) and match[group] == self.gender[
                0
            ].upper():
                self.doubts.append(_UNSURE_NOUN)
        return taken

    @property
    def _opposite(self) -> str:
        return "male" if self.gender == "female" else "female"

    def _agrees(self, gender: str) -> bool:
        if gender != self.gender:
            self.doubts.append(CONFLICT)
        return gender == self.gender

    def _name(self, first: int, last: int, title: int | None, told: bool) -> None:
        words = self.words
        entry = None if title is None else gendered("titles").get(words[title])
        if entry and self._agrees(entry[0]):
            self.edits.append(words.edit(first, "title", entry[1]))
        self._subject(first, last, told=told or not self.subject.speaks)

    def _subject(self, first: int, last: int, *, told: bool = True) -> None:
        self._own.update(range(first, last + 1))
        self._in_focus = self._in_focus or told
        owner = self.words[last].endswith("'s")
        if self._acts(first, last) and not (owner and self._is_person_next(last)):
            self._leader, self._last_other = "subject", -1
            if self._rival and self._rival.sentence < self._sentence:
                self._rival = None

    def _other(self, first: int, last: int, gender: str | None, *, named: bool = False) -> None:
        words = self.words
        if gender is None and {first - 1, first - 2} & self._theirs and words[first - 1] != "and":
            self._theirs.update(range(first, last + 1))
            return  # the name in "her brother, Kim"
        self._theirs.update(range(first, last + 1))
        self._met.add(gender)
        relative = words[last + 1 + (words[last + 1] == ",")] == "who"
        acts = relative or self._acts(first, last)
        if not (gender or named or relative or self._is_verb(last + 1)):
            acts = acts and words[last + 1] in {",", "(", "at", "from", "in", "on"}
        start = self._phrase_start(first)
        company = {"lives", "living", "accompanied", "brought"} & {
            *words.lower[max(0, start - 4) : start]
        }
        follows = self._leader == "subject" or bool(company)
        if gender and (acts or not follows or words[last + 1] in {"with", ":", "'s"}):
            self._last_other = self._sentence
        if acts and not relative:
            self._leader = "other"
        if self.subject.speaks and (gender or named or acts):
            self._in_focus = False
        stronger = self._rival and self._rival.gender and self._rival.acts
        if gender == self.gender or (gender is None and (acts or named) and not stronger):
            self._rival = _Rival(last, self._sentence, gender, acts, follows)

    def _pronoun(self, at: int) -> None:
        words = self.words
        word, mark, ending = words[at].partition("'")
        if is_no_pronoun(words, at) and not words.text.isupper():
            return
        gender, case = _pronouns()[word]
        if word == "her":
            him = self._is_him(at)
            case = 1 if him else 2
            if him is None and gender == self.gender:
                self.doubts.append('"her" could become "him" or "his"')
        elif word == "his":
            case = 2 if owns(words, at) else 3
        known = bool({gender, None} & self._met)
        if gender != self.gender:
            if not known:
                self.doubts.append(CONFLICT)
            if self._rival and self._rival.gender is None:
                self._rival = None
            if case == 0:
                self._leader, self._last_other = "other", self._sentence
            self._theirs.add(at)
        elif self.subject.speaks and not self._in_focus:
            if not known:
                self.doubts.append(_UNSURE_PRONOUN)
            self._theirs.add(at)
            self._leader = "other" if case == 0 else self._leader
        else:
            if self._is_contested(at, case):
                self.doubts.append(_UNSURE_PRONOUN)
            new = data("people")["pronouns"][self._opposite].split()[case]
            self.edits.append(words.edit(at, "pronoun", new + mark + ending))
            self._own.add(at)
            if case == 0:
                self._leader, self._last_other, self._rival = "subject", -1, None

    def _is_him(self, at: int) -> bool | None:
        """Whether `her` is an object, or `None` if it could be either word."""
        if not is_object(self.words, at):
            return None if _may_be_him(self.words, at) else False
        return is_recipient(self.words, at, self._own, leads=self._leader == "subject")

    def _is_contested(self, at: int, case: int) -> bool:
        """`case` is 0 for `she`, 1 for an object, 2 or 3 for a possessive and 4 for `herself`."""
        words, rival = self.words, self._rival
        if rival is None:
            return False
        same = rival.sentence == self._sentence
        if rival.gender is None and self._sentence > rival.sentence + 1:
            return False
        if case == 1:
            # In "her mother brought her in", the object cannot be the one who acts.
            near = words.lower[rival.at : at] if same else ()
            clause = not listed("clause_openers").intersection(near) - {"who"}
            return not (rival.acts and clause) and (bool(rival.gender) or self._leader == "subject")
        verb = words[words.past_adverbs(at + 1)]
        if case == 2 and rival.gender is None:
            return verb in listed("others_nouns", "people")
        if case == 0 and words[rival.at + 1] in {"died", "passed"} and not same:
            past = not verb.endswith("s") or verb == "was"
            return past and self._sentence == rival.sentence + 1
        if rival.acts:
            return not (case == 2 and self._leader == "subject" and not same)
        if case == 0 and verb in listed("others_verbs", "people"):
            return True
        return not rival.follows and not (case == 2 and self._leader == "subject" and not same)

    def _noun(self, at: int) -> None:
        words = self.words
        word = stem(words, at)
        core = kin(word)
        kind = next((k for k in ("persons", "kin", "roles") if core in gendered(k)), None)
        if words[at] in data("people")["groups"][self.gender].split():
            owned = words[self._phrase_start(at) - 1] in _POSSESSIVES and words[at][-2] != "'"
            hospital = words[at + 1] == "hospital" or words[at - 2] == "brigham"
            if not (hospital or (owned and words[at - 1] != "fellow")):
                self.doubts.append("it mentions a group of the subject's gender")
        elif (
            words.written(at) in {"Mr", "Mrs", "Ms"} and gendered("titles")[word][0] == self.gender
        ):
            self.doubts.append(_UNSURE_NOUN)
        elif kind is None:
            if word in listed("subjects", "people") and self._is_the(at):
                self._subject(at, at, told=words[at + 1] != ":")
            elif is_other_person(word) or word in listed("subjects", "people"):
                said = self._whose_description(at) or self._is_named_next(at)
                if not said and words[at + 1] not in listed("things"):
                    self._other(at, at, None)
        else:
            gender, counterpart = gendered(kind)[core]
            whose = self._whose(at, kind, core)
            if whose == "other":
                self._other(at, at, gender)
                partner = re.fullmatch(r"husband|wife|(?:boy|girl)friend|fianc[ée]e?", core)
                self.partnered |= bool(partner)
            elif whose == "subject" and self._agrees(gender):
                self.edits.append(words.edit(at, "noun", words[at].replace(core, counterpart)))
                self.nouns.add(at)
                self._subject(at, at, told=not self.subject.speaks)
            elif whose == "unsure" and gender == self.gender:
                self.doubts.append(_UNSURE_NOUN)
            elif whose == "unsure":
                self._other(at, at, gender)

    def _is_the(self, at: int) -> bool:
        """`the patient` or `Pt denies`, but not `a patient` or `patient care`."""
        words = self.words
        start = self._phrase_start(at)
        bare = start == at and words.opens_sentence(at)
        following = words[at + 1]
        compound = following in listed("things") or following in {"service", "support", "safety"}
        writing = self.subject.speaks and not bare
        return (bare or words[start - 1] in {"the", "this"}) and not (compound or writing)

    def _whose(self, at: int, kind: str, core: str) -> Whose | None:
        """Whom a gendered noun stands for. `None` is nobody, as in `Mother's Day`."""
        words, speaks = self.words, self.subject.speaks
        start = self._phrase_start(at)
        article = words[start - 1]
        owned = article in _POSSESSIVES or article.endswith("'s")
        sex = core in {"male", "female"}
        if self._is_named_next(at) and not speaks:
            self._aliases.add(core)
            return "subject"
        if owned and core in self._aliases:
            return "subject"
        if sex and {"sex", "gender"} & {*words.lower[max(0, at - 4) : at]}:
            return "subject"
        if words.is_capitalised(at) and words[at + 1] in {"day", "scouts"}:
            return None
        if described := self._whose_description(at):
            if owned and described == "subject":
                self._aliases.add(core)
            return described
        if owned:
            return "other"
        phrase = words.text[words.spans[start][0] : words.spans[at][1] + 9]
        definite = article in {"the", "that"}
        bare = article not in listed("determiners") and words[start] != "one"
        governed = words[start - 1 - (not bare)] in listed("prepositions") - {"for", "in"}
        if kind == "persons" and core not in {"sir", "ma'am", "madam"}:
            if _AGED.search(phrase) and not (governed or speaks):
                return "unsure" if self.nouns and not bare and article != "this" else "subject"
            if sex and is_other_person(words[at + 1]):
                return "other"
            if (article == "this" and not speaks) or (
                bare and not governed and (sex or start < at)
            ):
                return "subject" if not speaks or (sex and words.ends_phrase(at + 1)) else "unsure"
            acts = self._acts(at, at) or words[at + 1] in {"who", "named", "at", "from"}
            return (
                "other"
                if (speaks and (definite or acts)) or (acts and not definite and not bare)
                else "unsure"
            )
        if kind == "kin":
            counted = words[at + 1] in {"of", "to"} and re.match(
                r"\d|(?:one|two|three|four|five|six|twins?|a)$", words[at + 2]
            )
            if counted or words[at - 1] in {"single", "working", "stay-at-home", "new", "proud"}:
                return "subject" if bare and not governed else "unsure"
            return (
                "unsure"
                if speaks and article in {"a", "every", "any"} and not self._has(start)
                else "other"
            )
        if kind == "roles" and (bare or words.is_capitalised(at)):
            return "other" if self._is_verb(at + 1) and words.gap(at + 1) == " " else "subject"
        return "other" if speaks and kind == "roles" and definite else "unsure"

    def _is_named_next(self, at: int) -> bool:
        """`my student, Ana`, but not `With his wife, Tom runs a farm`."""
        words, comma = self.words, self.words[at + 1] == ","
        name = self._mentions.get(at + 1 + comma)
        if name is None or "\n" in words.gap(name.first) or words[at].endswith("'s"):
            return False
        closed = not words.is_word(name.last + 1) or words[name.last + 1] == "for"
        return closed if comma else words[self._phrase_start(at) - 1] in {"my", "our"}

    def _has(self, start: int) -> bool:
        return self.words[start - 2] in {"have", "has", "had", "with", "and", "raising", "lost"}

    def _whose_description(self, at: int) -> Whose | None:
        """Who a noun is said of: `she is a nurse`, `as a mother, I`, `Ana, a widow`."""
        words = self.words
        start = self._phrase_start(at)
        if words[start - 1] == "of" and words[start - 2] in {"kind", "sort", "type"}:
            start = self._phrase_start(start - 2)
        article = words[start - 1] in listed("determiners") or words[start - 1].endswith("'s")
        contracted = words[start - 1] in {"she's", "he's"}
        link = words.past_adverbs(start - 1 - (article and not contracted), -1)
        owned = words[start - 1] in _POSSESSIVES or (article and words[start - 1].endswith("'s"))
        if words[link] in {",", "(", "-", "–", "—", "|"}:
            link -= 2 * (words[link - 1].isdigit() and words[link - 2] == ",")
            if link - 1 in self.nouns and not owned:
                return "subject"
            if link - 1 in self._own and words[link - 1] not in _pronouns():
                listing = words[at + 1] == "and" or self._is_verb(at + 1)
                return None if (owned or start == at) and listing else "subject"
            if link - 1 in self._theirs and (article or words[link] == "(") and not owned:
                return "other"
        if words[link] in {"and", ","} and not owned and not self._is_verb(at + 1):
            link = self._list_start(link)
        if words[link] in {"as", "being", "becoming"} and words[link - 1] not in {"such", "well"}:
            if owned and self._is_verb(at + 1):
                return None
            if self._leader is None:
                ahead = (
                    a
                    for a in range(at + 1, at + 25)
                    if words[a] in {"i", "my", "me", "i'm", "i've"}
                    or words[a] in _pronouns()
                    or words.is_stop(a)
                )
                if words[next(ahead, at)] in FIRST_PERSON:
                    return self._writer()
            return self._led()
        if words[start - 1] in {"a", "an"} and (whose := self._fronted(at)):
            return whose
        if words[link] in {"i'm", "im"}:
            return self._writer()
        if words[link] not in listed("copulas") and words[link] not in {"she's", "he's"}:
            return None
        while words[link] in listed("copulas") | listed("auxiliaries") or words.is_adverb(link):
            link -= 1
        if words[link] in {"i", "i've"}:
            return self._writer()
        if words[link] == "you":
            return "unsure"
        if link in self._own or (words[link] == "this" and not self.subject.speaks):
            return "subject"
        if words[link] in {"and", "who", "but", ",", ")", "to"} or words.is_stop(link):
            near = {link - 1, link - 2} & self._theirs
            return "other" if near and words[link] == "who" else self._led()
        return "other" if link in self._theirs or words[link] == "there" or owned else "unsure"

    def _fronted(self, at: int) -> Whose | None:
        """Who `A former Marine and a mother of two, she` describes."""
        words = self.words
        start = next((a for a in range(at, at - 9, -1) if words.opens_sentence(a)), at)
        end = next((a for a in range(at, at + 7) if words[a] == ","), None)
        if end is None or words[start] not in {"a", "an"} or self._is_verb(at + 1):
            return None
        if words[end + 1] == "i":
            return self._writer()
        own = end + 1 in self._mentions or _pronouns().get(words[end + 1]) == (self.gender, 0)
        return "subject" if own and not self.subject.speaks else None

    def _list_start(self, joiner: int) -> int:
        """The verb of `is a nurse, a runner and a mother`, or the joiner if there is none."""
        for at in range(joiner - 1, max(-1, joiner - 14), -1):
            word = self.words[at]
            if word in listed("copulas") or word in {"as", "i'm", "im", "she's", "he's"}:
                return at
            having = word in {"with", "by", "for", "has", "have", "i"} or word in _pronouns()
            if having or at in self._theirs or self.words.is_stop(at):
                break
        return joiner

    def _led(self) -> Whose:
        return self._writer() if self._leader == "writer" else self._leader or "subject"

    def _writer(self) -> Whose:
        """Whoever says `I`. In a ticket or a transcript that may be the subject, among others."""
        if self.subject.speaks:
            return "subject"
        return "writer" if any(n.role == "topic" for n in self.subject.mentions[:3]) else "unsure"

    def _phrase_start(self, at: int) -> int:
        """Back over the modifiers of a noun: `a [pleasant, 45-year-old] woman`."""
        words, start = self.words, at
        while at - start < 12 and "\n" not in words.gap(start):
            back = start - 1
            word = words[back]
            joins = word in {"-", "/", "."} and not words.gap(back)
            joins = joins and (not words.gap(start) or words[back - 1] in {"o", "yo", "yr"})
            adjectives = word in {",", "and"} and self._is_adjective(back - 1) and start < at
            adjectives = (adjectives and not words[start].isdigit()) or (
                word == "," and self._is_adjective(back - 1) and start < at
            )
            plain = not (words.ends_phrase(back) or word.endswith("'s") or word in {"im", "who"})
            person = back in self._own or back in self._theirs or word in listed("copulas")
            verb = word in listed("human_verbs", "people") or word in listed("past_tenses")
            if not (joins or adjectives or (plain and not person and not verb)):
                break
            start = back
        return start

    def _is_adjective(self, at: int) -> bool:
        word = self.words[at]
        endings = ("ed", "ing", "ant", "ent", "ful", "ous", "ive", "ble", "ic", "al", "y", "old")
        shaped = (
            word.endswith(endings)
            or word in listed("states")
            or word in {"bright", "thin", "obese", "frail", "alert", "young", "smart"}
        )
        return (
            shaped
            and at not in self._own
            and not is_other_person(word)
            and word not in listed("people")
        )

    def _acts(self, first: int, last: int) -> bool:
        """Whether the phrase that ends in these words seems to be the subject of a clause."""
        words = self.words
        start = self._phrase_start(first)
        while words[start - 1] in listed("determiners") or words[start - 1].endswith("'s"):
            start -= 1
        if words[start - 1] == "," and start - 2 in self._theirs:
            return bool(self._rival and self._rival.acts)
        before = words[start - 1]
        if words.opens_sentence(start) or "\n" in words.gap(start):
            return words[start] not in {"per", "called", "discussed", "spoke", "told"}
        opens = before in _CLAUSES or before in listed("clause_openers") - FIRST_PERSON
        reported = before in listed("human_verbs", "people") or before.endswith("ed")
        return (opens or reported) and self._is_verb(last + 1)

    def _is_verb(self, at: int) -> bool:
        word = self.words[self.words.past_adverbs(at)]
        lists = listed("auxiliaries") | listed("past_tenses") | listed("participles")
        inflected = word.endswith(("ed", "s")) and word not in listed("function_words")
        return word in lists or inflected

    def _is_person_next(self, at: int) -> bool:
        return any(is_other_person(stem(self.words, at + step)) for step in (1, 2))


def _may_be_him(words: Words, at: int) -> bool:
    """Whether the word after `her` could as well be an adjective or a verb as a thing of hers."""
    word = words[at + 1]
    if words[at - 1] in {"show", "showed", "shown"} and words[at - 2] in {"i", "we"}:
        return not is_other_person(word)
    nouns = listed("things") | listed("people") | listed("adjective_like_nouns") | listed("traits")
    if word in nouns or word in {"own", "work"} or _NOUN_ENDING.search(word):
        return False
    alone = words.ends_phrase(at + 2) or words.is_adverb(at + 2)
    relative = not {"who", "that"}.isdisjoint(words.lower[max(0, at - 3) : at])
    verbal = word.endswith("s") and base_form(word) in listed("verbs_or_nouns")
    if relative and verbal:
        return True
    return (
        alone
        and not word.endswith("s")
        and words[at - 1] in listed("judging") - {"call", "called", "calls"}
    )


def _cased(new: str, old: str) -> str:
    return new.upper() if old.isupper() else new.title() if old.istitle() else new


@cache
def _pronouns() -> dict[str, tuple[str, int]]:
    """The gender and case of each."""
    forms = data("people")["pronouns"].items()
    return {w: (gender, case) for gender, own in forms for case, w in enumerate(own.split())}


@cache
def _facts(gender: str) -> re.Pattern[str]:
    patterns = "|".join(data("people")["facts"][gender].split()).replace("_", r"\s")
    return re.compile(rf"(?i)\b(?:{patterns})\b")
