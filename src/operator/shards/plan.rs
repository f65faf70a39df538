//! Which shards a replica should take or give up. Pure, so that replicas that see the same leases agree unasked.

use std::cmp::Reverse;

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    pub take: Vec<usize>,
    /// How many to give up. Which ones is the holder's choice.
    pub surplus: usize,
}

/// `holders` has the live holder of each shard. Shares differ by at most one, and the larger ones go to those who
/// hold most already, so that no shard moves without need. A replica that is not among `members` is leaving.
pub fn plan(holders: &[Option<&str>], members: &[&str], me: &str) -> Plan {
    let count = |member: &str| holders.iter().filter(|holder| **holder == Some(member)).count();
    let mut ranked: Vec<_> = members.iter().map(|member| (Reverse(count(member)), *member)).collect();
    ranked.sort_unstable();
    let mut free = (0..holders.len()).filter(|index| holders[*index].is_none());
    for (rank, (Reverse(held), member)) in ranked.into_iter().enumerate() {
        let share = holders.len() / members.len() + usize::from(rank < holders.len() % members.len());
        let take = free.by_ref().take(share.saturating_sub(held)).collect();
        if member == me {
            return Plan { take, surplus: held.saturating_sub(share) };
        }
    }
    Plan { take: Vec::new(), surplus: count(me) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 7] = ["d", "b", "g", "a", "f", "c", "e"];

    /// Lets all act at once on one view until none wants to, and returns how many shards were taken.
    fn settle(holders: &mut [Option<&'static str>], members: &[&'static str]) -> usize {
        let mut taken = 0;
        for _ in 0..3 {
            for (member, Plan { take, surplus }) in NAMES.map(|member| (member, plan(holders, members, member))) {
                holders.iter_mut().filter(|it| **it == Some(member)).take(surplus).for_each(|it| *it = None);
                taken += take.len();
                take.into_iter().for_each(|index| assert_eq!(holders[index].replace(member), None));
            }
        }
        assert!(NAMES.iter().all(|member| plan(holders, members, member) == Plan::default()));
        let shares = members.iter().map(|member| holders.iter().filter(|it| **it == Some(member)).count());
        assert_eq!(shares.clone().sum::<usize>(), holders.len());
        assert!(shares.clone().max().unwrap() - shares.min().unwrap() <= 1);
        taken
    }

    #[test]
    fn shares_are_even_and_only_the_share_of_one_who_comes_or_goes_moves() {
        for shards in 1..=20 {
            let mut holders = vec![None; shards];
            for replicas in 1..=NAMES.len() {
                assert_eq!(settle(&mut holders, &NAMES[..replicas]), shards / replicas);
            }
            for gone in 0..NAMES.len() - 1 {
                let share = holders.iter().filter(|it| **it == Some(NAMES[gone])).count();
                assert_eq!(settle(&mut holders, &NAMES[gone + 1..]), share);
            }
        }
    }
}
