"""What a line's text says against composing it: it is destructive, unfinished or looks random.

A line is *destructive* if it deletes, overwrites, kills, uninstalls or forces. That is told from
ordinary words and options wherever they stand, so it covers tools that are not named here. A false
alarm costs only keys, since such a line is still offered whole.
"""

from typing import Any

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.composer.text import BLANK, is_in_names, mixed

# Destructive anywhere in a word, in any case: `dropdb`, `autoremove`, `Remove-Item`, `db:reset`.
_STEMS = """
    abort amend auto-approve cancel clean clobber data-loss deinit delet deregist destroy destruct
    disable discard downgrade drop erase evict expire expunge filter-branch filter-repo flush force
    forget garbage in-place inplace kill luksformat migrate:fresh mirror mke2fs mkfs mkswap nuke
    obliterat overwrit partitiondisk prune purge rebase recreate remov renam replac reset restart
    restore revert revoke rimraf rollback schema:load shred shutdown taint teardown terminat trash
    truncat undefine uninst unlink unpublish vacuum wipe yank
"""
# Names that have such a stem only by chance.
_INNOCENT = """
    backdrop dropbox dropdown droplet dropout enforce preset presets reinforce salesforce skill
    skills swipe uncertainty workforce
"""
# Destructive as a whole name, but not in an option (`--rm`) or a file's name (`dd.txt`). So is any
# name that begins with `rm`.
_NAMES = """
    atrm cfdisk chgrp chmod chown copy cp crontab dd deallocate del deldb delgroup deluser down
    drain fdisk gdisk grm groupdel halt hdel move mv newfs parted poweroff qdel rb rcp rd reboot
    robocopy rsync scp sfdisk sgdisk sponge srm stop sync tee undeploy undo unregister userdel xcopy
    zap
"""
_SUBCOMMANDS = "clear un unset"  # likewise, unless it is the command itself
_OPTIONS = "clear del hard write"  # likewise, as an option
# Commands that only read their arguments, so that `man rm` and `vi drop.sql` are harmless.
_READERS = """
    bat cat cd code diff egrep emacs file grep head help jq less ll ls man mkdir more nano nvim
    pushd pytest rg stat tail touch type vi view vim wc whereis which
"""
_SUBREADERS = "commit grep"  # likewise, as a subcommand
_RUNNERS = "sudo time watch"  # the command follows
# Tools whose -f names a file, follows or formats. Anywhere else it forces.
_UNFORCED = """
    ansible ansible-playbook api apply awk build cc clang compose conda curl cut dig docker-compose
    ffmpeg g++ gcc helm hostname java journalctl kubectl lint logs lsblk make mvn oc pgrep ping ps
    psql readlink sed seq sort ssh ssh-keygen strace tar test uniq
"""
# After the word, these short options are destructive.
_LETTERS = {
    "branch": "dDMCf",
    "checkout": "Bf",
    "curl": "oO",
    "dpkg": "rP",
    "emerge": "cC",
    "ffmpeg": "y",
    "fuser": "k",
    "history": "cd",
    "merge": "d",
    "modprobe": "r",
    "push": "df",
    "sort": "o",
    "ssh-add": "dD",
    "switch": "Cf",
    "tag": "df",
    "unzip": "o",
    "update-ref": "d",
    "wget": "O",
    "worktree": "B",
    **dict.fromkeys(["gsed", "perl", "sed", "yq"], "i"),
    **dict.fromkeys(["ip6tables", "iptables"], "DFX"),
    **dict.fromkeys(["nix-env", "rpm"], "e"),
    **dict.fromkeys(["pacman", "paru", "ssh-keygen", "yay"], "R"),
}
# After the word, so are `--` and the arguments that begin with these marks, as in `push a :old`.
# A file's extension counts as a beginning.
_MARKS = {"checkout": ".", "push": ":+"}
_DEVICES = "null stderr stdout tty"  # under /dev/, nothing is lost by writing to them

_STEM, _NO_STEM, _NAME, _SUBCOMMAND, _OPTION = (1 << bit for bit in range(5))
_READER, _SUBREADER, _RUNNER, _NO_FORCE, _DEVICE = (1 << bit for bit in range(5, 10))
_SHORTEST_STEM, _LONGEST_STEM = (pick(map(len, _STEMS.split())) for pick in (min, max))
_SLOTS = 1024
_HASH, _FLAGS, _LETTER_BITS, _MARK_BITS = range(4)
_DASH, _DOT, _SLASH, _BACKSLASH, _QUOTE = map(ord, "-./\\'")
_GREATER, _AMPERSAND, _EQUALS, _UNDERSCORE, _F, _M, _R = map(ord, ">&=_fmr")
_LONGEST_CLUSTER = 5  # letters after one dash; more are a word, as in `-follow`


def _table() -> Array:
    """A hash table of the words above, with a row of hash, flags, letters and marks for each."""
    table = np.zeros((_SLOTS, 4), np.int64)

    def row(word: str) -> Array:
        own = 0
        for character in word:
            own = int(mixed(own, ord(character)))
        slot = own % _SLOTS
        while table[slot, _HASH] not in (0, own):
            slot = (slot + 1) % _SLOTS
        table[slot, _HASH] = own
        found: Array = table[slot]
        return found

    for words, flag in (
        *((_STEMS, _STEM), (_INNOCENT, _NO_STEM), (_NAMES, _NAME), (_SUBCOMMANDS, _SUBCOMMAND)),
        *((_OPTIONS, _OPTION), (_READERS, _READER), (_SUBREADERS, _SUBREADER)),
        *((_RUNNERS, _RUNNER), (_UNFORCED, _NO_FORCE), (_DEVICES, _DEVICE)),
    ):
        for word in words.split():
            row(word)[_FLAGS] |= flag
    for column, characters in (_LETTER_BITS, _LETTERS), (_MARK_BITS, _MARKS):
        for word, own in characters.items():
            row(word)[column] = sum(1 << ord(each) % 64 for each in own)
    return table


def _set_of(characters: str) -> Array:
    return np.isin(np.arange(129), list(map(ord, characters)))


_WORDS = _table()
_ENDS_COMMAND = _set_of(";|&(`\n")
_ENDS_WORD = _set_of(";|&(`\n \t<>)'\"")
_DANGLES = _set_of("|<>=,\\ ")
_QUOTES, _OPENS, _CLOSES = _set_of("'\"`"), _set_of("([{"), _set_of(")]}")
_JOINS_NAMES = _set_of("/=:,.@ ")


@kernel
def _is_in(characters: Array, character: Any) -> bool:
    return bool(characters[min(int(character), 128)])


@kernel
def _lower(character: Any) -> int:
    return int(character) + 32 if 65 <= character <= 90 else int(character)


@kernel
def _slot(own: int) -> int:
    """The row of the word with this hash, or an empty one."""
    slot = own % _SLOTS
    while _WORDS[slot, _HASH] != 0 and _WORDS[slot, _HASH] != own:
        slot = (slot + 1) % _SLOTS
    return slot


@kernel
def _slot_of(text: Array, start: int, stop: int) -> int:
    own = 0
    for place in range(start, stop):
        own = int(mixed(own, _lower(text[place])))
    return _slot(own)


@kernel
def _has_stem(text: Array, first: int, stop: int) -> bool:
    """Whether a stem begins at this place."""
    own = 0
    for last in range(first, min(first + _LONGEST_STEM, stop)):
        own = int(mixed(own, _lower(text[last])))
        if last - first + 1 >= _SHORTEST_STEM and _WORDS[_slot(own), _FLAGS] & _STEM:
            return True
    return False


@kernel
def _has_destructive_part(text: Array, start: int, stop: int, flags: int) -> bool:
    """Whether a word has a stem in it, or a whole name with one of these flags."""
    first = int(start)
    while first < stop:
        end = first
        while end < stop and is_in_names(text[end]):
            end += 1
        own = _WORDS[_slot_of(text, first, end), _FLAGS]
        is_rm = end - first > 1 and _lower(text[first]) == _R and _lower(text[first + 1]) == _M
        if own & flags or (is_rm and flags != _OPTION):
            return True
        for place in range(first, first if own & _NO_STEM else end):
            if _has_stem(text, place, stop):
                return True
        first = end + 1
    return False


@kernel
def _has_letter(text: Array, start: int, stop: int, letters: int) -> bool:
    """Whether short options, from after their dash on, include one of these."""
    found, place = False, start
    while place < stop and 97 <= _lower(text[place]) <= 122:
        found, place = found or (letters >> int(text[place]) % 64) & 1 == 1, place + 1
    has_number = place < stop and is_in_names(text[place])  # as in `-Pfloor2`
    return found and place - start <= _LONGEST_CLUSTER and not has_number


@kernel
def _overwrites(text: Array, at: int, stop: int) -> bool:
    """Whether the `>` at this place sends output over a file."""
    place = at + 1
    if at > 0 and (text[at - 1] == _GREATER or text[at - 1] == _DASH or text[at - 1] == _EQUALS):
        return False
    if place < stop and int(text[place]) in (_GREATER, _EQUALS):
        return False
    if place + 1 < stop and text[place] == _AMPERSAND and _DASH <= text[place + 1] <= 57:
        return int(text[place + 1]) in (_SLASH, _DOT)  # else a descriptor
    while place < stop and (text[place] == BLANK or text[place] == _AMPERSAND):
        place += 1
    end = place
    while end < stop and not _is_in(_ENDS_WORD, text[end]):
        end += 1
    is_device = end - place > 5 and text[place] == _SLASH and text[place + 4] == _SLASH
    is_device = is_device and _WORDS[_slot_of(text, place + 5, end), _FLAGS] & _DEVICE != 0
    return bool(place < stop and not is_device)


@kernel
def destructive_length(text: Array, stop: int) -> int:
    """How much of a destructive line must be typed before it is offered, or 0 for any other line.

    That is through the first destructive word of its last destructive command, or an option's
    first letter. For a `>` it is the line's first word, and for a `-f` that may or may not force
    it is the words before the options.
    """
    length = at = first = command = words = seen = letters = marks = 0
    is_found = has_option = False  # in the current command
    while at < stop:
        if _is_in(_ENDS_WORD, text[at]):
            if text[at] == _GREATER and _overwrites(text, at, stop):
                length = max(length, first or at + 1)
            elif _is_in(_ENDS_COMMAND, text[at]) and (at == 0 or text[at - 1] != _GREATER):
                words = seen = letters = marks = 0
                is_found = has_option = False
            at += 1
            continue
        start, name, has_mark, has_dot = at, at, False, False
        is_option = text[start] == _DASH
        while at < stop and not _is_in(_ENDS_WORD, text[at]):
            is_extension = text[at] == _DOT and at + 1 < stop and text[at + 1] > 64
            has_mark |= (
                (at == start or is_extension) and text[at] < 64 and marks >> int(text[at]) & 1 == 1
            )
            has_dot |= text[at] == _DOT
            if text[at] == _SLASH and not is_option:  # only a path's last name counts
                name, has_dot = at + 1, False
            at += 1
        has_option |= is_option and words > 0
        slot, first, command = _slot_of(text, name, at), first or at, command if has_option else at
        if is_found or (seen & _READER and not is_option):
            continue
        if is_option:
            if not seen & (_NO_FORCE | _READER) and _has_letter(text, start + 1, at, 1 << _F % 64):
                length = max(length, command)
            is_found = _has_letter(text, start + 1, at, letters)
            is_found |= marks != 0 and at - start == 2 and text[start + 1] == _DASH
            names = _OPTION
        else:
            is_found = has_mark
            names = _NAME if not words else 0 if has_dot else _NAME | _SUBCOMMAND
        is_found |= _has_destructive_part(text, name, at, names)
        if is_found:
            length = min(at, start + 2 + int(text[start + 1] == _DASH)) if is_option else at
        own = int(_WORDS[slot, _FLAGS])
        seen |= own & _NO_FORCE | (_READER if own & (_SUBREADER if words else _READER) else 0)
        letters, marks = letters | _WORDS[slot, _LETTER_BITS], marks | _WORDS[slot, _MARK_BITS]
        words += int(words > 0 or not own & _RUNNER)
    return length


@kernel
def begins_command(text: Array, start: int, stop: int) -> bool:
    """Whether another command begins in this part, as after `|` or `&&`."""
    found = False
    for place in range(start, stop):
        found |= _is_in(_ENDS_COMMAND, text[place])
    return found


@kernel
def is_unfinished(text: Array, stop: int) -> bool:
    """Whether it ends in a quote or in brackets, or with an operator that wants more."""
    quote = depth = at = 0
    while at < stop:
        character = int(text[at])
        if character == _BACKSLASH and quote != _QUOTE:
            at += 1
        elif quote:
            quote = 0 if character == quote else quote
        elif _is_in(_QUOTES, character):
            quote = character
        else:
            depth += int(_is_in(_OPENS, character)) - int(_is_in(_CLOSES, character))
        at += 1
    is_and = stop > 1 and text[stop - 1] == _AMPERSAND and text[stop - 2] == _AMPERSAND
    return quote != 0 or depth > 0 or is_and or _is_in(_DANGLES, text[stop - 1])


@kernel
def looks_random(text: Array, start: int, stop: int) -> bool:
    """Whether it has a name such as a password or a token has: `x7Kq2mZ9`, but not `utf8String`."""
    length = run = digits = changes = before = 0
    for place in range(start, stop + 1):
        character = int(text[place]) if place < stop else BLANK
        if _is_in(_JOINS_NAMES, character) or _is_in(_ENDS_WORD, character):
            is_mixed = length >= 6 and changes >= 3 and 4 * changes >= length
            if is_mixed or run >= 24 or digits == stop - start >= 6:
                return True
            length = run = changes = before = 0
        elif character in (_DASH, _UNDERSCORE):  # keys often come in groups
            run, before = 0 if run < 24 else run, 0
        elif character < 128:
            kind = 1 if character >= 97 else 2 if character >= 65 else 3 if character >= 48 else 4
            is_capitalised = (
                kind == 1 and before == 2 and not (run > 1 and 65 <= text[place - 2] <= 90)
            )
            changes += int(before != 0 and kind != before and not is_capitalised)
            length, run, digits, before = length + 1, run + 1, digits + int(kind == 3), kind
    return False
