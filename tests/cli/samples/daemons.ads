Name = "bob@example.org"
Machine = "ap"
RunningJobs = 2
IdleJobs = 30
HeldJobs = 1
TotalRunningJobs = 2
TotalIdleJobs = 30
TotalHeldJobs = 1

Name = "alice@example.org"
Machine = "ap"
RunningJobs = 2
IdleJobs = 0
HeldJobs = 1
TotalRunningJobs = 2
TotalIdleJobs = 0
TotalHeldJobs = 1
