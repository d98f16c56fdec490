"""The checks of "Verification". Each raises CheckError at its first fault; _verifier has their order."""
