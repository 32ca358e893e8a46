//! Tells from its name whether a GET changes something. A wrong "yes" costs an approval, and a wrong "no" skips one.

use super::names::{is_in, words};
use super::operation::Operation;

const READ_VERBS: &str = "get list search find fetch retrieve describe lookup show";
/// These may also be nouns, so they do not outweigh a verb that changes something.
const READ_NOUNS: &str = "read query view check count info status history details download";

const CHANGE_VERBS: &str = "
    abort accept acknowledge activate add append apply approve assign associate attach authorize cancel clear create
    deactivate deauthorize decline decrement delete deregister destroy detach disable disassociate disconnect dismiss
    downvote enable erase execute expire flush generate increment initiate insert invalidate invoke kick kill logoff
    logout modify promote provision publish purge reboot redeem regenerate register reject reload remove rename renew
    reopen replace resend reset restart restore resume revoke rotate save send shutdown signout submit subscribe suspend
    terminate toggle truncate unarchive unassign unban unblock undelete unfollow uninstall unlink unlock unmute unpin
    unpublish unregister unset unshare unstar unsubscribe upsert upvote wipe withdraw";
/// These may also be nouns or adjectives, as in `merge_requests_list`.
const CHANGE_NOUNS: &str = "
    archive ban block buy change claim close confirm connect copy deploy drop edit exchange follow import install invite
    join launch leave lock login mark merge move mute open pause pay purchase push put refresh refund request retry
    rollback run set share start stop sync transfer trigger update upgrade upload vote write";
/// Of those, the ones that are verbs at the start of a name such as `updateList`.
const LEADING_VERBS: &str = "close copy edit mark move set update";

/// `needs_write_scope` is whether its scopes are all for writing.
pub(super) fn changes_something(operation: &Operation<'_>, needs_write_scope: bool) -> bool {
    let id = operation.id().unwrap_or_default();
    // Such an API takes every action by GET, and generators then put the method before the action's name.
    if let Some(action) = id.strip_prefix("GET_").filter(|_| operation.path.contains("Action=")) {
        return !words(action).iter().take(2).any(|word| is_in(READ_VERBS, word));
    }
    let segment = operation.path.rsplit('/').find(|segment| !segment.is_empty() && !segment.ends_with('}'));
    let segment = segment.and_then(|segment| segment.rsplit('}').next()).unwrap_or_default();
    let by_segment = verdict(segment, id.is_empty() && !operation.path.ends_with('}'));
    // An id that was made from the method and the path starts with `get`, whatever the operation does.
    by_segment == Some(true) && words(id).first().is_some_and(|word| word == "get")
        || verdict(id.split("UsingGET").next().unwrap_or(id), true).or(by_segment).unwrap_or_else(|| {
            let about = ["summary", "description"].iter().find_map(|key| operation.object[key].as_str());
            let first = about.and_then(|text| text.split_whitespace().next()).unwrap_or_default().to_lowercase();
            needs_write_scope || is_in(CHANGE_VERBS, first.trim_end_matches('s')) || first == "exchanges"
        })
}

/// `None` if the name has no word that tells.
fn verdict(name: &str, trusts_nouns: bool) -> Option<bool> {
    let all = words(name);
    let position = |list: &str| all.iter().position(|word| is_in(list, word));
    // `resetAndGet` and `findAndUpdate` do two things.
    let is_joined = |at: usize| all.get(at).is_some_and(|word| is_in("and or", word));
    let is_action = |at: usize| at == 0 && (1..all.len()).any(is_joined) || at > 0 && is_joined(at - 1);
    let changes = |word: &str| is_in(CHANGE_VERBS, word) || is_in(CHANGE_NOUNS, word);
    if all.iter().enumerate().any(|(at, word)| changes(word) && is_action(at))
        || trusts_nouns && all.first().is_some_and(|word| is_in(LEADING_VERBS, word)) && !name.contains(['.', '/', '_'])
    {
        return Some(true);
    }
    // In `sendAs.list` and `RestorePoints_List`, the parts before the last only name the resource.
    let separators: &[char] = if name.contains(char::is_uppercase) { &['.', '/', '_'] } else { &['.', '/'] };
    let ends_in_verb = |resource: &str| words(resource).last().is_some_and(|word| is_in(CHANGE_VERBS, word));
    let parts = name.rsplit_once(separators).filter(|(resource, _)| !ends_in_verb(resource));
    let action = parts.map(|(_, action)| words(action)).unwrap_or_default();
    if action.first().is_some_and(|word| is_in(READ_VERBS, word))
        && !action.iter().any(|word| is_in(CHANGE_VERBS, word))
    {
        return Some(false);
    }
    match (position(CHANGE_VERBS), position(READ_VERBS)) {
        // `deleteList` changes something. `getDeleteStatus` and `Restore_Get` do not.
        (Some(change), Some(read)) if change < read => Some(all[read] == "list" || all[read] == "search"),
        (Some(_), None) => Some(true),
        (_, Some(_)) => Some(false),
        (None, None) => {
            // A verb starts or ends the name, or starts its last part, as in `workflows_updateStep`.
            let last_part = words(name.rsplit(['.', '_', '/', ':']).next().unwrap_or(name));
            let is_change = |word: Option<&String>| trusts_nouns && word.is_some_and(|word| is_in(CHANGE_NOUNS, word));
            let is_read = position(READ_NOUNS).is_some();
            let changes = is_change(last_part.first()) || !is_read && (is_change(all.first()) || is_change(all.last()));
            (changes || is_read).then_some(changes)
        }
    }
}
